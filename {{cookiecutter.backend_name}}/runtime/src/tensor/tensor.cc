// tp::Tensor, and the messages that hold them.
#include <triton_pipeline/result.h>

#include "core/types.h"
#include "tensor/strings.h"

namespace triton_pipeline {

using detail::product;
using detail::raise;

Tensor::Tensor(
    std::string_view name, DataType type, const Shape& shape, const void* data,
    std::size_t bytes, int device, std::shared_ptr<const void> owner)
    : name_(name),
      type_(type),
      shape_(shape),
      data_(data),
      bytes_(bytes),
      device_(device),
      owner_(std::move(owner))
{
  const bool strings = type == DataType::Bytes;
  const std::optional<std::size_t> size =
      product(shape, strings ? 1 : sizeOf(type));
  if (!size || (!strings && *size != bytes)) {
    raise(
        {"tensor \"", name, "\": ", bytes, " bytes do not make ", type, " ",
         shape});
  }
  if (strings && device == kHost) {
    indexStrings(*size);
  }
}

void Tensor::holdStrings(const std::vector<std::string_view>& strings)
{
  std::vector<char> wire(detail::packedSize(strings.data(), strings.size()));
  detail::packStrings(strings.data(), strings.size(), wire.data());
  hold(std::move(wire));
  indexStrings(strings.size());
}

void Tensor::indexStrings(std::size_t count)
{
  auto strings = std::make_shared<std::vector<std::string_view>>();
  detail::splitStrings(
      {static_cast<const char*>(data_), bytes_}, count, name_, *strings);
  strings_ = std::move(strings);
}

void Tensor::reshape(const Shape& shape, std::size_t count)
{
  if (shape.rank() > 0) {
    shape_ = shape;
  } else if (shape_.rank() == 0) {
    shape_.append(1);
  }
  if (product(shape_) != count) {
    raise(
        {"tensor \"", name_, "\": ", count, " elements do not make shape ",
         shape_});
  }
}

const void* Tensor::elements(
    DataType type, std::size_t rank, bool onDevice) const
{
  detail::requireViewable(name_, type_, shape_, type, rank);
  if (onDevice != (device_ != kHost)) {
    raise(
        {"tensor \"", name_, "\" is ",
         onDevice ? "on the host; set CallOptions::outputsOnDevice to have it "
                    "on the GPU"
                  : "on the GPU; ask for it with deviceOutput"});
  }
  return strings_ ? strings_->data() : data_;
}

namespace detail {

bool Message::has(std::string_view name) const noexcept
{
  return std::any_of(tensors_.begin(), tensors_.end(), [&](const Tensor& each) {
    return each.name() == name;
  });
}

const Tensor& Message::tensor(std::string_view name) const
{
  std::string names;
  for (const Tensor& each : tensors_) {
    if (each.name() == name) {
      return each;
    }
  }
  for (const Tensor& each : tensors_) {
    addToList(names, {"\"", each.name(), "\""});
  }
  raise(
      {"there is no tensor \"", name, "\" here, ",
       names.empty() ? "nor any other" : "only ", names});
}

void Message::missingParameter(std::string_view key)
{
  raise({"there is no parameter \"", key, "\" here"});
}

}  // namespace detail
}  // namespace triton_pipeline
