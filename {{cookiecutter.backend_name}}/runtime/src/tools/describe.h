// What `run_pipeline --describe` prints: the tensors that each pipeline
// declares.
#pragma once

#include "core/json.h"

namespace triton_pipeline::detail {

Json describePipelines();

// The tensors that clients see, for each of the backend's models in a
// repository. The typed client's header is written from this.
Json describeModels(const std::string& repository, std::string_view backend);

}  // namespace triton_pipeline::detail
