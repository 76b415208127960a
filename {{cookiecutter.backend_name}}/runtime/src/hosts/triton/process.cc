#include "hosts/triton/process.h"

#include <dlfcn.h>
#include <strings.h>

#include <cstdio>
#include <cstdlib>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

std::string_view fileNameOf(std::string_view path)
{
  return path.substr(path.rfind('/') + 1);
}

// A library in a version's folder is meant to be another copy.
bool isOfOneVersion(std::string_view path)
{
  const std::string_view folder = fileNameOf(path.substr(0, path.rfind('/')));
  return folder.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

const char* libraryPath() noexcept
{
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&libraryFileIn), &own);
  return own.dli_fname != nullptr ? own.dli_fname : "";
}

std::string libraryFileIn(const std::string& folder)
{
  return concat({folder, "/", fileNameOf(libraryPath())});
}

std::string otherCopiesOfLibrary()
{
  const std::string_view ownPath = libraryPath();
  std::string copies;
  forEachLoadedObject([&](const dl_phdr_info& object) {
    const std::string_view name = object.dlpi_name;
    if (name != ownPath && fileNameOf(name) == fileNameOf(ownPath) &&
        !isOfOneVersion(name) && !isOfOneVersion(ownPath)) {
      addToList(copies, {name});
    }
  });
  return copies;
}

bool serverHasNamespaces()
{
  std::FILE* file = std::fopen("/proc/self/cmdline", "re");
  bool enabled = false;
  bool valueFollows = false;
  char* word = nullptr;
  std::size_t room = 0;
  while (file != nullptr && getdelim(&word, &room, '\0', file) > 0) {
    // Triton takes any unambiguous start of an option's name.
    const std::string_view text = word;
    const bool isOption = text.substr(0, 9) == "--model-n";
    const std::size_t equals =
        isOption ? text.find('=') : std::string_view::npos;
    if (valueFollows || equals != std::string_view::npos) {
      const char* value = word + (valueFollows ? 0 : equals + 1);
      enabled = strcasecmp(value, "true") == 0 ||
                strcasecmp(value, "on") == 0 || strcasecmp(value, "1") == 0;
    }
    valueFollows = isOption && equals == std::string_view::npos;
  }
  std::free(word);
  if (file != nullptr) {
    std::fclose(file);
  }
  return enabled;
}

}  // namespace triton_pipeline::detail
