// The models in a repository that this program's pipelines can run.
#pragma once

#include <triton_pipeline/runner.h>

namespace triton_pipeline::detail {

// The names of those that use `backend`, in order.
std::vector<std::string> modelsOf(
    const std::string& repository, std::string_view backend);

// For a version of -1, the highest. Throws NotFound.
RunnerOptions optionsFor(
    const std::string& repository, const std::string& model,
    std::int64_t version);

}  // namespace triton_pipeline::detail
