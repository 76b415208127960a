// TRITON_BACKEND_UTILS=OFF: tensors move through the C interface directly.
#include "hosts/triton/movers.h"

namespace triton_pipeline::detail {

Mover* newTritonMover(
    const Device& /*device*/, const Pinning& /*pinning*/,
    TRITONBACKEND_Model* /*model*/)
{
  return nullptr;
}

}  // namespace triton_pipeline::detail
