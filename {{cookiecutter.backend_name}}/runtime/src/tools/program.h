// run_pipeline: the pipeline as a plain program, for gdb, sanitizers and nsys.
#pragma once

namespace triton_pipeline::detail {

// Gives 1 where the run fails, and 2 for a wrong command line.
int runProgram(const char* backend, int count, char** words);

}  // namespace triton_pipeline::detail
