// Stand-ins that pass a pipeline's calls to `dev check`, which has a server
// answer them. The other end is devtools/check/callees.py.
#pragma once

#include <triton_pipeline/runner.h>

namespace triton_pipeline::detail {

void forwardCalls(
    int descriptor, const std::vector<std::string>& models,
    RunnerOptions& options);

}  // namespace triton_pipeline::detail
