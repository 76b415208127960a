#include "core/commons.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <mutex>

#include "core/text.h"

// Named so that a backend's library exports it.
extern "C" [[gnu::visibility("default")]] const void*
TRITONBACKEND_PipelineCommons(const char* key, const void* offered)
{
  struct Entry {
    const char* key;
    const void* table;
  };
  static std::mutex mutex;
  static Entry entries[16];
  const std::lock_guard lock(mutex);
  for (Entry& entry : entries) {
    if (entry.key == nullptr) {
      entry = {key, offered};
    }
    if (std::strcmp(entry.key, key) == 0) {
      return entry.table;
    }
  }
  return offered;
}

namespace triton_pipeline::detail {
namespace {

// Empty past the last. The loader holds a lock while it lists them.
FixedText backendLibrary(int position) noexcept
{
  struct Search {
    int left;
    FixedText path;
  } search{position, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* state) {
        auto& own = *static_cast<Search*>(state);
        if (std::strstr(object->dlpi_name, "/libtriton_") == nullptr ||
            own.left-- > 0) {
          return 0;
        }
        own.path.add({object->dlpi_name});
        return 1;
      },
      &search);
  return search.path;
}

}  // namespace

// The copy that was loaded first keeps the tables. Triton never unloads one.
const void* commonTable(const char* key, const void* own) noexcept
{
  for (int position = 0;; ++position) {
    const FixedText path = backendLibrary(position);
    if (path.view().empty()) {
      return own;
    }
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    void* keeper = library != nullptr
                       ? dlsym(library, "TRITONBACKEND_PipelineCommons")
                       : nullptr;
    if (keeper != nullptr) {
      return reinterpret_cast<decltype(&TRITONBACKEND_PipelineCommons)>(keeper)(
          key, own);
    }
  }
}

}  // namespace triton_pipeline::detail
