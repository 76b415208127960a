// A named array whose type is known at run time: what goes to another model or
// to a Runner, and what comes back.
#pragma once

#include <triton_pipeline/inputs.h>
#include <triton_pipeline/shape.h>
#include <triton_pipeline/view.h>

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace triton_pipeline {

// Views and inputs are borrowed, and vectors owned (move one to spare the
// copy). A `shape` argument reshapes; a scalar's shape is {1}.
class Tensor {
 public:
  template <typename T, std::size_t Rank>
  Tensor(std::string_view name, View<T, Rank> view, const Shape& shape = {})
      : name_(name), type_(dataTypeOf<std::remove_const_t<T>>())
  {
    for (std::size_t d = 0; d != Rank; ++d) {
      shape_.append(static_cast<std::int64_t>(view.extent(d)));
    }
    if constexpr (detail::kIsBytes<std::remove_const_t<T>>) {
      holdStrings({view.begin(), view.end()});
    } else {
      data_ = view.data();
      bytes_ = view.size() * sizeof(T);
      device_ = view.device();
    }
    reshape(shape, view.size());
  }

  template <typename T, bool OnDevice, std::int64_t... Dims>
  Tensor(
      std::string_view name,
      const detail::BasicInput<T, OnDevice, Dims...>& input,
      const Shape& shape = {})
      : Tensor(name, input.view(), shape)
  {
  }

  template <typename T>
  Tensor(std::string_view name, std::vector<T> values, const Shape& shape = {})
      : name_(name), type_(dataTypeOf<T>()), shape_{values.size()}
  {
    const std::size_t count = values.size();
    if constexpr (detail::kIsBytes<T>) {
      holdStrings({values.begin(), values.end()});
    } else if constexpr (std::is_same_v<T, bool>) {
      hold(std::vector<std::uint8_t>(values.begin(), values.end()));
    } else {
      hold(std::move(values));
    }
    reshape(shape, count);
  }

  // The same data under another name.
  Tensor(std::string_view name, Tensor other) : Tensor(std::move(other))
  {
    name_ = name;
  }

  // From bytes as they are on the wire, which `owner`, if any, keeps alive.
  Tensor(
      std::string_view name, DataType type, const Shape& shape,
      const void* data, std::size_t bytes, int device = kHost,
      std::shared_ptr<const void> owner = nullptr);

  const std::string& name() const noexcept { return name_; }
  DataType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  const void* data() const noexcept { return data_; }
  std::size_t bytes() const noexcept { return bytes_; }
  int device() const noexcept { return device_; }
  bool ownsData() const noexcept { return owner_ != nullptr; }

  // These throw unless the type, the rank and the kind of memory are right.
  template <typename T, std::size_t Rank>
  View<const detail::ReadAs<T>, Rank> view() const
  {
    const void* first = elements(dataTypeOf<T>(), Rank, false);
    return {
        static_cast<const detail::ReadAs<T>*>(first), shape_.begin(), kHost};
  }
  template <typename T, std::size_t Rank>
  DeviceView<const T, Rank> deviceView() const
  {
    const void* first = elements(dataTypeOf<T>(), Rank, true);
    return {static_cast<const T*>(first), shape_.begin(), device_};
  }

  template <typename T>
  View<const detail::ReadAs<T>, 1> values() const
  {
    const void* first = elements(dataTypeOf<T>(), shape_.rank(), false);
    return View<const detail::ReadAs<T>, 1>(
        static_cast<const detail::ReadAs<T>*>(first),
        strings_ ? strings_->size() : bytes_ / sizeof(T));
  }

 private:
  template <typename T>
  void hold(std::vector<T> values)
  {
    auto held = std::make_shared<std::vector<T>>(std::move(values));
    data_ = held->data();
    bytes_ = held->size() * sizeof(T);
    owner_ = std::move(held);
  }

  void holdStrings(const std::vector<std::string_view>& strings);
  void indexStrings(std::size_t count);
  void reshape(const Shape& shape, std::size_t count);
  const void* elements(DataType type, std::size_t rank, bool onDevice) const;

  std::string name_;
  DataType type_;
  Shape shape_;
  const void* data_ = nullptr;
  std::size_t bytes_ = 0;
  int device_ = kHost;
  std::shared_ptr<const void> owner_;
  std::shared_ptr<const std::vector<std::string_view>> strings_;
};

using Tensors = std::vector<Tensor>;

}  // namespace triton_pipeline
