// Between the double and a twin: a kernel's source, compiled for the host.
#pragma once

#include <functional>
#include <vector>

namespace cuda_double {

struct Dim {
  unsigned x;
  unsigned y;
  unsigned z;
};

// A launch, with its arguments copied.
struct Launch {
  std::vector<const void*> touches;
  std::function<void()> run;
};

using Twin = Launch (*)(Dim grid, Dim block, void** arguments);

// `signature` ends in the kernel's name, perhaps followed by a bracket.
extern "C" bool cudaDoubleEnlist(const char* signature, Twin twin);

}  // namespace cuda_double
