#include <triton_pipeline/client_tensors.h>

#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline::detail {

const Tensor& ClientTensor::tensor() const
{
  if (!tensor_) {
    raise(
        {"tensor \"", name_,
         "\" has no value here; has_value() tells of an output that was "
         "omitted or not requested"});
  }
  return *tensor_;
}

TensorSpec ClientTensor::spec() const
{
  TensorSpec spec;
  spec.name = name_;
  spec.type = type_;
  for (const std::int64_t dim : dims_) {
    spec.dims.append(dim == Batch ? -1 : dim);
  }
  return spec;
}

void ClientTensor::hold(Tensor tensor)
{
  const Shape dims = spec().dims;
  if (tensor.type() != type_ || !fits(tensor.shape(), 0, dims)) {
    refuse(
        {"tensor \"", name_, "\": this client was built for ", type_, " ", dims,
         ", and got ", tensor.type(), " ", tensor.shape()});
  }
  tensor_ = std::move(tensor);
}

Shape ClientTensor::shapeFor(std::size_t count) const
{
  Shape shape = dims_;
  std::int64_t* open = nullptr;
  for (std::size_t d = 0; d != shape.rank(); ++d) {
    if (shape[d] < 0) {
      shape[d] = 1;
      open = &shape[d];
    }
  }
  const std::size_t fixed = product(shape).value_or(SIZE_MAX);
  if (open != nullptr ? count % fixed != 0 : count != fixed) {
    refuse(
        {"input \"", name_, "\": ", count, " elements do not make ",
         spec().dims});
  }
  if (open != nullptr) {
    *open = static_cast<std::int64_t>(count / fixed);
  }
  return shape;
}

}  // namespace triton_pipeline::detail
