// The build links movers/builtin.cc or movers/nvidia.cc for this.
#pragma once

#include "core/mover.h"

struct TRITONBACKEND_MemoryManager;

namespace triton_pipeline::detail {

std::unique_ptr<Mover> makeTritonMover(
    const Device& device, Pinning pinning, TRITONBACKEND_MemoryManager* memory);

}  // namespace triton_pipeline::detail
