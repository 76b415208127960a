// The build links movers/builtin.cc or movers/nvidia.cc for this.
#pragma once

#include "engine/mover.h"

struct TRITONBACKEND_Model;

namespace triton_pipeline::detail {

std::unique_ptr<Mover> makeTritonMover(
    const Device& device, Pinning pinning, TRITONBACKEND_Model* model);

}  // namespace triton_pipeline::detail
