// Who sees this library's symbols. A plugin sees all that a program has loaded,
// but Triton opens a backend privately, which keeps backends from clashing. So
// ours shows itself to the whole process only where a plugin needs that.
#pragma once

#include <string>
#include <vector>

namespace triton_pipeline::detail {

// For the plugins that the pipeline's libraries open. Those that it opens
// itself go through our dlopen.
void showSymbolsToPlugins();

// The paths of the libraries that this one links, and the server does not.
std::vector<std::string> ownLibraries();

// Throws if what another backend showed has taken the place of our own code.
void requireOwnSymbols();

}  // namespace triton_pipeline::detail
