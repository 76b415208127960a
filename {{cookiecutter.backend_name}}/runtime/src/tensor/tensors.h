// Tensors in memory of their own.
#pragma once

#include <triton_pipeline/tensor.h>

#include "device/device.h"

namespace triton_pipeline::detail {

Memory memoryOf(const Tensor& tensor) noexcept;

Tensor tensorIn(
    const std::shared_ptr<const Block>& block, std::string_view name,
    DataType type, const Shape& shape);

// A copy on GPU `to`, or on the host; complete on return. BYTES stay on the
// host.
Tensor copyOf(const Tensor& tensor, int to, const Device& device);

}  // namespace triton_pipeline::detail
