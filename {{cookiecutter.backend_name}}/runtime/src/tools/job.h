// What run_pipeline is to run, read from a folder of inputs or a request dump.
#pragma once

#include <triton_pipeline/runner.h>

#include "core/json.h"
#include "tools/arguments.h"

namespace triton_pipeline::detail {

struct Job {
  RunnerOptions runner;
  CallOptions call;
  Tensors inputs;
  std::vector<Runner::Submission> earlierSteps;  // of a recorded sequence
  bool stream = false;
  std::string configJson;  // the one in force, with every tensor
};

// The command line wins over what a dump recorded.
Job readJob(const CommandLine& line, const char* modelName);

// The options of the request that a message from `dev run` asks for.
CallOptions callForEvent(const Job& job, const Json& header);

// "main/Softmax:0" is in "main%2FSoftmax:0.npy".
std::string npyFileName(std::string_view tensor);

}  // namespace triton_pipeline::detail
