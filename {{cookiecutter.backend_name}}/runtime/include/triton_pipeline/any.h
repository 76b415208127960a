// Tensors that config.pbtxt declares, for an engine that meets its models only
// at load: tp::Pipeline<tp::AnyInputs, tp::AnyOutputs>.
#pragma once

#include <triton_pipeline/inputs.h>
#include <triton_pipeline/output_base.h>
#include <triton_pipeline/tensor.h>

#include <deque>

namespace triton_pipeline {
namespace detail {

// Memory whose type is known at run time.
class Untyped {
 public:
  Untyped(
      const TensorSpec& spec, const void* data, const std::int64_t* extents,
      int device);

  DataType type() const noexcept { return spec_->type; }
  const Shape& shape() const noexcept { return shape_; }
  std::size_t size() const noexcept { return size_; }
  int device() const noexcept { return device_; }

  // Throws for BYTES, whose elements are strings.
  std::size_t byteSize() const;

 protected:
  const char* name() const noexcept { return spec_->name.c_str(); }
  void* numbers() const;
  // Throws unless the type, the rank and the kind of memory are right.
  void* elements(DataType type, std::size_t rank, bool onDevice) const;

 private:
  const TensorSpec* spec_;
  const void* data_;
  Shape shape_;
  std::size_t size_;
  int device_;
};

template <bool Writable>
class AnyView : public Untyped {
  template <typename T>
  using Element = std::conditional_t<Writable, WriteAs<T>, const ReadAs<T>>;

 public:
  using Untyped::Untyped;

  std::conditional_t<Writable, void, const void>* data() const
  {
    return numbers();
  }

  template <typename T, std::size_t Rank>
  View<Element<T>, Rank> view() const
  {
    return {first<T>(Rank, false), shape().begin(), kHost, name()};
  }
  template <typename T, std::size_t Rank>
  DeviceView<Element<T>, Rank> deviceView() const
  {
    return {first<T>(Rank, true), shape().begin(), device(), name()};
  }
  template <typename T>
  View<Element<T>, 1> values() const
  {
    const auto count = static_cast<std::int64_t>(size());
    return {first<T>(shape().rank(), false), &count, kHost, name()};
  }

 private:
  template <typename T>
  Element<T>* first(std::size_t rank, bool onDevice) const
  {
    return static_cast<Element<T>*>(elements(dataTypeOf<T>(), rank, onDevice));
  }
};

}  // namespace detail

// Shapes have the batch dim. An absent optional input tests as false, and
// reading it throws InvalidArgument.
class AnyInput : public detail::InputBase {
 public:
  explicit AnyInput(const detail::TensorSpec& spec) : InputBase(spec) {}

  DataType type() const noexcept { return spec().type; }
  bool has_value() const noexcept { return data_ != nullptr; }
  explicit operator bool() const noexcept { return has_value(); }

  // Of numbers, in the memory of device().
  const void* data() const { return whole().data(); }
  std::size_t byteSize() const { return whole().byteSize(); }

  // These throw unless the type, the rank and the kind of memory are right.
  template <typename T, std::size_t Rank>
  auto view() const
  {
    return whole().view<T, Rank>();
  }
  template <typename T, std::size_t Rank>
  auto deviceView() const
  {
    return whole().deviceView<T, Rank>();
  }
  template <typename T>
  auto values() const
  {
    return whole().values<T>();
  }

  // To hand on to another model. Numbers are borrowed.
  Tensor tensor() const;

 private:
  detail::AnyView<false> whole() const;
};

class AnyOutput : public detail::OutputBase {
 public:
  explicit AnyOutput(const detail::TensorSpec& spec) : OutputBase(spec) {}

  DataType type() const noexcept { return spec().type; }
  // As configured: no batch dim, and -1 where it is open.
  const Shape& dims() const noexcept { return spec().dims; }

  // Takes the whole shape. What it gives reads as an AnyInput does.
  detail::AnyView<true> allocate(const Shape& shape);
  detail::AnyView<true> allocateUninitialized(const Shape& shape);

  // Copies a tensor of the same type, from any kind of memory.
  void assign(const AnyInput& input);
  void assign(const Tensor& tensor);

 private:
  detail::AnyView<true> allocateAs(const Shape& shape, bool zeroed);
  template <typename Source>
  void copy(const Source& source);
};

namespace detail {

// Tells the runtime of the struct that it is constructing, and gives the
// config's tensors once those are known.
std::vector<const TensorSpec*> configuredTensors(bool inputs, bool onDevice);

[[noreturn]] void throwNoSuchTensor(
    bool isInput, const std::string& which, const std::string& names);

// In the config's order, with those that it supplies last.
template <typename Each, bool OnDevice>
class AnyTensors {
  static constexpr bool kInputs = std::is_same_v<Each, AnyInput>;

 public:
  AnyTensors()
  {
    for (const TensorSpec* spec : configuredTensors(kInputs, OnDevice)) {
      all_.emplace_back(*spec);
    }
  }

  std::size_t size() const noexcept { return all_.size(); }
  bool has(std::string_view name) const { return find(name) != size(); }

  const Each& operator[](std::size_t at) const { return all_[checked(at)]; }
  const Each& operator[](std::string_view name) const
  {
    return all_[checked(name)];
  }
  Each& operator[](std::size_t at) { return all_[checked(at)]; }
  Each& operator[](std::string_view name) { return all_[checked(name)]; }

  auto begin() const noexcept { return all_.begin(); }
  auto end() const noexcept { return all_.end(); }
  auto begin() noexcept { return all_.begin(); }
  auto end() noexcept { return all_.end(); }

 private:
  std::size_t find(std::string_view name) const
  {
    std::size_t at = 0;
    while (at != size() && all_[at].name() != name) {
      ++at;
    }
    return at;
  }

  std::size_t checked(std::size_t at) const
  {
    if (at >= size()) {
      refuse("at position " + std::to_string(at));
    }
    return at;
  }
  std::size_t checked(std::string_view name) const
  {
    const std::size_t at = find(name);
    if (at == size()) {
      refuse('"' + std::string(name) + '"');
    }
    return at;
  }

  [[noreturn]] void refuse(const std::string& which) const
  {
    std::string names;
    for (const Each& each : all_) {
      names += (names.empty() ? "\"" : ", \"") + each.name() + '"';
    }
    throwNoSuchTensor(kInputs, which, names);
  }

  std::deque<Each> all_;  // which never moves them
};

}  // namespace detail

using AnyInputs = detail::AnyTensors<AnyInput, false>;
using AnyOutputs = detail::AnyTensors<AnyOutput, false>;

// Their numbers are on the instance's GPU if it has one: see device().
using AnyDeviceInputs = detail::AnyTensors<AnyInput, true>;
using AnyDeviceOutputs = detail::AnyTensors<AnyOutput, true>;

}  // namespace triton_pipeline
