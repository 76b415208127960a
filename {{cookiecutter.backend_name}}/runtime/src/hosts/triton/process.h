// What Triton's interface does not tell a backend about the process it is in.
#pragma once

#include <link.h>

#include <string>
#include <vector>

#include "core/failure.h"

namespace triton_pipeline::detail {

// In the order of loading. Nothing may be thrown through the loader, which
// holds a lock.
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

// Warnings for a model that loads: its library has been rebuilt since the
// server opened it, or the server has opened a second copy. `folder` is where
// Triton found the library for this model.
std::vector<std::string> libraryWarnings(const std::string& folder);

// Whether the server was started with --model-namespacing=true.
bool serverHasNamespaces();

}  // namespace triton_pipeline::detail
