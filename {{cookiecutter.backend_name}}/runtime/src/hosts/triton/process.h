// What Triton's interface does not tell a backend about the process it is in.
#pragma once

#include <string>
#include <vector>

namespace triton_pipeline::detail {

// Warnings for a model that loads: its library has been rebuilt since the
// server opened it, or the server has opened a second copy. `folder` is where
// Triton found the library for this model.
std::vector<std::string> libraryWarnings(const std::string& folder);

// Whether the server was started with --model-namespacing=true.
bool serverHasNamespaces();

}  // namespace triton_pipeline::detail
