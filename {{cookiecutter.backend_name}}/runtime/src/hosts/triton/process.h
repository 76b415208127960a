// What Triton's interface does not tell a backend about the process it is in.
#pragma once

#include <link.h>

#include <string>
#include <vector>

#include "core/failure.h"

namespace triton_pipeline::detail {

// In the order of loading. The loader holds a lock meanwhile, so `visit` must
// not call it, not even through libraryPath(), and nothing may be thrown
// through it.
template <typename Visit>
void forEachLoadedObject(Visit visit)
{
  struct Walk {
    Visit& visit;
    std::exception_ptr error;
  } walk{visit, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* state) {
        auto& own = *static_cast<Walk*>(state);
        own.error = attempt([&] { own.visit(*object); });
        return own.error ? 1 : 0;
      },
      &walk);
  if (walk.error) {
    std::rethrow_exception(walk.error);
  }
}

// The backend's, as Triton opened it.
const char* libraryPath() noexcept;

// The file that Triton found for a model in `folder`. It may have been replaced
// since the server opened the library.
std::string libraryFileIn(const std::string& folder);

// The other files of this library's name that the server has opened, as a list.
std::string otherCopiesOfLibrary();

// Whether the server was started with --model-namespacing=true.
bool serverHasNamespaces();

}  // namespace triton_pipeline::detail
