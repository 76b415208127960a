// The members of a pipeline's Inputs struct.
#pragma once

#include <triton_pipeline/rows.h>

namespace triton_pipeline {
namespace detail {

class InputBase : public Member {
 public:
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  const Shape& shape() const noexcept { return shape_; }
  int device() const noexcept { return device_; }

 protected:
  explicit InputBase(TensorSpec spec);
  [[noreturn]] void throwAbsent() const;

  const void* data_ = nullptr;  // null while absent
  Shape shape_;
  std::size_t size_ = 0;
  int device_ = kHost;

  friend class InputSlot;
};

template <typename T, bool OnDevice, std::int64_t... Dims>
class BasicInput : public InputBase {
 public:
  using value_type = ReadAs<T>;
  static constexpr std::size_t kRank = sizeof...(Dims);
  using ViewType = ViewOn<const value_type, kRank, OnDevice>;

  explicit BasicInput(std::string_view name) : BasicInput(name, false) {}

  ViewType view() const
  {
    return {data(), shape_.begin(), device_, name().c_str()};
  }
  auto unchecked() const { return hostView().unchecked(); }
  std::size_t extent(std::size_t d) const { return view().extent(d); }
  const value_type* data() const
  {
    return static_cast<const value_type*>(data_);
  }

  // The same memory as structs: FP32 [N,3] as N of struct { float x, y, z; }.
  template <typename Row>
  auto rows() const
  {
    using Layout = RowLayout<T, Dims...>;
    if constexpr (Layout::template holds<Row>()) {
      return viewRows<const Viewed<Row>, Layout, OnDevice>(
          name().c_str(), static_cast<const Viewed<Row>*>(data_),
          shape_.begin(), device_);
    } else {
      return ViewOn<
          const Viewed<Row>, Layout::template kLeading<Row>, OnDevice>();
    }
  }

  template <typename... N>
  const value_type& operator()(N... indices) const
  {
    return hostView()(indices...);
  }
  const value_type& operator[](std::size_t flat) const
  {
    return hostView()[flat];
  }
  const value_type* begin() const { return hostView().begin(); }
  const value_type* end() const { return begin() + size_; }

 protected:
  BasicInput(std::string_view name, bool optional)
      : InputBase(declare<T, OnDevice, Dims...>(name, optional))
  {
  }

 private:
  View<const value_type, kRank> hostView() const
  {
    static_assert(!OnDevice, TP_NOT_ON_THE_HOST);
    return view();
  }
};

// Tests like std::optional. Read directly, an absent one is empty.
template <typename T, bool OnDevice, std::int64_t... Dims>
class BasicOptionalInput : public BasicInput<T, OnDevice, Dims...> {
  using Present = BasicInput<T, OnDevice, Dims...>;

 public:
  explicit BasicOptionalInput(std::string_view name) : Present(name, true) {}

  bool has_value() const noexcept { return this->data_ != nullptr; }
  explicit operator bool() const noexcept { return has_value(); }

  // These throw InvalidArgument where the client left the input out.
  const Present& value() const
  {
    if (!has_value()) {
      this->throwAbsent();
    }
    return *this;
  }
  const Present& operator*() const { return value(); }
  const Present* operator->() const { return &value(); }

  template <typename... N>
  const ReadAs<T>& operator()(N... indices) const
  {
    return value()(indices...);
  }
  const ReadAs<T>& operator[](std::size_t flat) const { return value()[flat]; }

  ReadAs<T> value_or(ReadAs<T> fallback) const
  {
    static_assert(sizeof...(Dims) == 0, "value_or is for scalars");
    return has_value() ? value()() : fallback;
  }
};

}  // namespace detail

template <typename T, std::int64_t... Dims>
using Input = detail::BasicInput<T, false, Dims...>;

template <typename T, std::int64_t... Dims>
using OptionalInput = detail::BasicOptionalInput<T, false, Dims...>;

template <typename T, std::int64_t... Dims>
using DeviceInput = detail::BasicInput<T, true, Dims...>;

template <typename T, std::int64_t... Dims>
using OptionalDeviceInput = detail::BasicOptionalInput<T, true, Dims...>;

}  // namespace triton_pipeline
