// What run_pipeline is to run, read from a folder of inputs or a request dump.
#pragma once

#include <triton_pipeline/runner.h>

#include "tools/arguments.h"

namespace triton_pipeline::detail {

struct Job {
  RunnerOptions runner;
  CallOptions call;
  Tensors inputs;
  bool stream = false;
};

// The command line wins over what a dump recorded.
Job readJob(const CommandLine& line, const char* modelName);

// "main/Softmax:0" is in "main%2FSoftmax:0.npy".
std::string npyFileName(std::string_view tensor);

}  // namespace triton_pipeline::detail
