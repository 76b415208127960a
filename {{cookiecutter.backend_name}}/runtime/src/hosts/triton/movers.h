// The build links movers/builtin.cc or movers/nvidia.cc for this. It includes
// nothing, so that the first takes no time to compile.
#pragma once

struct TRITONBACKEND_Model;

namespace triton_pipeline::detail {

class Device;
class Mover;
struct Pinning;

// The caller owns it. Null where the engine's own mover is to be used.
Mover* newTritonMover(
    const Device& device, const Pinning& pinning, TRITONBACKEND_Model* model);

}  // namespace triton_pipeline::detail
