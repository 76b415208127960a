// Apart from the rest of run_pipeline, which shares a unit with tp::Runner.
#include "tools/program.h"

namespace triton_pipeline::detail {
extern const char* const kBackendName;  // the build writes it
}

int main(int count, char** words)
{
  using namespace triton_pipeline::detail;
  return runProgram(kBackendName, count, words);
}
