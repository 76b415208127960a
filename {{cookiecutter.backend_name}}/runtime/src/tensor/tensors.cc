#include "tensor/tensors.h"

namespace triton_pipeline::detail {

Memory memoryOf(const Tensor& tensor) noexcept
{
  return {
      const_cast<void*>(tensor.data()),
      tensor.bytes(),
      {tensor.device(), false}};
}

Tensor tensorIn(
    const std::shared_ptr<const Block>& block, std::string_view name,
    DataType type, const Shape& shape)
{
  const Memory& memory = block->memory();
  return {name, type, shape, memory.data, memory.size, memory.place.device,
          block};
}

Tensor copyOf(const Tensor& tensor, int to, const Device& device)
{
  const Place place{tensor.type() == DataType::Bytes ? kHost : to, false};
  const auto block = std::make_shared<const Block>(tensor.bytes(), place);
  device.copy(block->memory(), memoryOf(tensor));
  if (place.onGpu() || tensor.device() != kHost) {
    device.wait();
  }
  return tensorIn(block, tensor.name(), tensor.type(), tensor.shape());
}

}  // namespace triton_pipeline::detail
