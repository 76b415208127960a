// tp::AnyInput and tp::AnyOutput.
#include <triton_pipeline/any.h>

#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline {
namespace detail {

Untyped::Untyped(
    const TensorSpec& spec, const void* data, const std::int64_t* extents,
    int device)
    : spec_(&spec), data_(data), device_(device)
{
  shape_.assign(extents, spec.dims.rank() + spec.batchDims());
  size_ = product(shape_).value_or(0);
}

void* Untyped::numbers() const
{
  if (type() == DataType::Bytes) {
    raise(
        {"tensor \"", spec_->name,
         "\" is BYTES, which has no data() or byteSize(); use "
         "values<tp::Bytes>(), or assign"});
  }
  return const_cast<void*>(data_);
}

std::size_t Untyped::byteSize() const
{
  numbers();
  return size_ * sizeOf(type());
}

void* Untyped::elements(DataType wanted, std::size_t rank, bool onDevice) const
{
  requireViewable(spec_->name, type(), shape_, wanted, rank);
  if (onDevice != (device_ != kHost)) {
    raise(
        {"tensor \"", spec_->name, "\" is on the ",
         onDevice ? "host; use view" : "GPU; use deviceView"});
  }
  return const_cast<void*>(data_);
}

void throwNoSuchTensor(
    bool isInput, const std::string& which, const std::string& names)
{
  raise(
      {"config.pbtxt has no ", isInput ? "input " : "output ", which, ", only ",
       names});
}

}  // namespace detail

detail::AnyView<false> AnyInput::whole() const
{
  if (!has_value()) {
    throwAbsent();
  }
  return {spec(), data_, shape_.begin(), device_};
}

Tensor AnyInput::tensor() const
{
  if (type() == DataType::Bytes) {
    return {name(), values<Bytes>(), shape_};
  }
  return {name(), type(), shape_, data(), byteSize(), device_};
}

detail::AnyView<true> AnyOutput::allocateAs(const Shape& shape, bool zeroed)
{
  // A scalar has the shape {} in some places, and {1} in others.
  const std::int64_t one = 1;
  const bool scalar = !spec().batched && dims().rank() <= 1 &&
                      (shape.rank() == 0 || shape == Shape{1});
  const detail::Allocation made =
      scalar ? allocateLike(&one, dims().rank(), zeroed)
             : allocateLike(shape.begin(), shape.rank(), zeroed);
  return {spec(), made.data, made.extents, made.device};
}

detail::AnyView<true> AnyOutput::allocate(const Shape& shape)
{
  return allocateAs(shape, true);
}

detail::AnyView<true> AnyOutput::allocateUninitialized(const Shape& shape)
{
  return allocateAs(shape, false);
}

template <typename Source>
void AnyOutput::copy(const Source& source)
{
  if (source.type() != type()) {
    detail::raise(
        {"output \"", name(), "\" is ", type(),
         " in config.pbtxt, but is given ", source.type()});
  }
  if (type() == DataType::Bytes) {
    const auto strings = source.template values<Bytes>();
    std::copy(
        strings.begin(), strings.end(),
        allocateAs(source.shape(), false).template values<Bytes>().begin());
    return;
  }
  const void* from = source.data();
  const detail::AnyView<true> to = allocateAs(source.shape(), false);
  copyInto(
      {to.data(), nullptr, to.device()}, from, to.byteSize(), source.device());
}

void AnyOutput::assign(const AnyInput& input)
{
  copy(input);
}

void AnyOutput::assign(const Tensor& tensor)
{
  copy(tensor);
}

}  // namespace triton_pipeline
