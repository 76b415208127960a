// TRITON_BACKEND_UTILS=OFF: tensors move through the C interface directly.
#include "hosts/triton/movers.h"

namespace triton_pipeline::detail {

std::unique_ptr<Mover> makeTritonMover(
    const Device& device, Pinning pinning, TRITONBACKEND_Model* /*model*/)
{
  return std::make_unique<Mover>(device, pinning);
}

}  // namespace triton_pipeline::detail
