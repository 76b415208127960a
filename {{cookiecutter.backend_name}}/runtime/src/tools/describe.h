// What `run_pipeline --describe` prints: the tensors that each pipeline
// declares.
#pragma once

#include "core/json.h"

namespace triton_pipeline::detail {

Json describePipelines();

}  // namespace triton_pipeline::detail
