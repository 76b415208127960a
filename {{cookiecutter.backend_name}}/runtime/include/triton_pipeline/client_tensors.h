// The members of a typed client's Inputs and Outputs. Both own their memory.
#pragma once

#include <triton_pipeline/ranges.h>
#include <triton_pipeline/tensor.h>

#include <optional>

namespace triton_pipeline {
namespace detail {

class ClientTensor {
 public:
  bool has_value() const noexcept { return tensor_.has_value(); }

  // These throw where there is no value.
  const Tensor& tensor() const;
  const Shape& shape() const { return tensor().shape(); }

  const char* name() const noexcept { return name_; }
  TensorSpec spec() const;

  // Throws unless `tensor` has the declared type and dims.
  void hold(Tensor tensor);

 protected:
  ClientTensor(const char* name, DataType type, const Shape& dims)
      : name_(name), type_(type), dims_(dims)
  {
  }

  // The shape that `count` elements fill. A batch dim beside another open dim
  // is 1.
  Shape shapeFor(std::size_t count) const;

 private:
  const char* name_;
  DataType type_;
  Shape dims_;
  std::optional<Tensor> tensor_;
};

template <typename Element, typename T>
constexpr bool isElementOf()
{
  if constexpr (kIsBytes<T>) {
    return std::is_convertible_v<const Element&, std::string_view>;
  } else if constexpr (std::is_integral_v<Element>) {
    return dataTypeOf<Element>() == dataTypeOf<T>();
  } else {
    return std::is_same_v<Element, T>;
  }
}

template <typename From, typename To, typename = void>
inline constexpr bool kWidens = false;
template <typename From, typename To>
inline constexpr bool
    kWidens<From, To, std::void_t<decltype(To{std::declval<From>()})>> = true;

}  // namespace detail

template <typename T, std::int64_t... Dims>
class ClientInput : public detail::ClientTensor {
  using Layout = detail::RowLayout<T, Dims...>;
  using Element = detail::WriteAs<T>;

 public:
  explicit ClientInput(const char* name)
      : ClientTensor(name, dataTypeOf<T>(), {Dims...})
  {
  }

  // Copies one value, a flat range, rows of structs or a view. A vector that is
  // moved in is not copied. For a batched model, these may be one item.
  template <
      typename Value, typename = std::enable_if_t<
                          !std::is_same_v<std::decay_t<Value>, ClientInput>>>
  ClientInput& operator=(Value&& value)
  {
    using Plain = std::remove_reference_t<Value>;
    if constexpr (!detail::kIsRange<Plain> || detail::isElementOf<Plain, T>()) {
      static_assert(
          detail::kWidens<Value, Element> || detail::isElementOf<Plain, T>(),
          "this value does not fit the input's type; cast it");
      return *this = std::vector<Element>(1, Element(value));
    } else {
      const Shape shape = shapeOf(value);
      assign(std::forward<Value>(value), shape);
      return *this;
    }
  }

  ClientInput& operator=(std::initializer_list<Element> values)
  {
    return *this = std::vector<Element>(values);
  }

  // The same with a shape, for where the count does not settle it.
  template <typename Range>
  void assign(Range&& range, const Shape& shape)
  {
    using Each =
        detail::ElementOf<std::remove_cv_t<std::remove_reference_t<Range>>>;
    detail::requireOnHost(range);
    std::vector<Each> values;
    if constexpr (std::is_same_v<Range, std::vector<Each>>) {
      values = std::forward<Range>(range);
    } else {
      values = std::vector<Each>(std::begin(range), std::end(range));
    }
    if constexpr (detail::kIsBytes<T> && detail::isElementOf<Each, T>()) {
      hold(
          {name(), std::vector<std::string_view>(values.begin(), values.end()),
           shape});
    } else if constexpr (detail::isElementOf<Each, T>()) {
      hold({name(), std::move(values), shape});
    } else if constexpr (Layout::template holds<Each>()) {
      const auto rows = std::make_shared<std::vector<Each>>(std::move(values));
      hold(
          {name(), dataTypeOf<T>(), shape, rows->data(),
           rows->size() * sizeof(Each), kHost, rows});
    }
  }

 private:
  template <typename Range>
  Shape shapeOf(const Range& range) const
  {
    using Each = detail::ElementOf<Range>;
    constexpr bool kOfRows = !detail::isElementOf<Each, T>();
    constexpr std::size_t kGiven = detail::Elements<Range>::kRank;
    if constexpr (kGiven > 1) {
      constexpr std::size_t kWanted =
          kOfRows ? Layout::template kLeading<Each> : Layout::kRank;
      constexpr bool kOneItem =
          Layout::kDims[0] == Batch && kGiven + 1 == kWanted;
      static_assert(
          kGiven == kWanted || kOneItem,
          "the view has another rank than the input");
      Shape shape = kOneItem ? Shape{1} : Shape{};
      for (std::size_t d = 0; d != kGiven; ++d) {
        shape.append(static_cast<std::int64_t>(range.extent(d)));
      }
      for (std::size_t d = kWanted; d != Layout::kRank; ++d) {
        shape.append(Layout::kDims[d]);
      }
      return shape;
    } else {
      static_assert(
          ((Dims == -1 ? 1 : 0) + ... + 0) <= 1,
          "this input has several open dims: give it a view, or write "
          "assign(values, {extents})");
      return shapeFor(
          std::size(range) * (kOfRows ? sizeof(Each) / sizeof(T) : 1));
    }
  }
};

// Reads as a tp::View. One that the response lacks throws when it is read.
template <typename T, std::int64_t... Dims>
class ClientOutput : public detail::ClientTensor {
 public:
  using value_type = detail::ReadAs<T>;
  static constexpr std::size_t kRank = sizeof...(Dims);
  using ViewType = View<const value_type, kRank>;

  explicit ClientOutput(const char* name)
      : ClientTensor(name, dataTypeOf<T>(), {Dims...})
  {
  }

  ViewType view() const
  {
    return {
        tensor().template view<T, kRank>().data(), shape().begin(), kHost,
        name()};
  }
  operator ViewType() const { return view(); }
  auto unchecked() const { return view().unchecked(); }

  template <typename Row>
  auto rows() const
  {
    using Layout = detail::RowLayout<T, Dims...>;
    using Viewed = const detail::Viewed<Row>;
    static_assert(Layout::template holds<Row>());
    return detail::viewRows<Viewed, Layout, false>(
        name(), static_cast<Viewed*>(tensor().data()), shape().begin(), kHost);
  }

  template <typename... N>
  const value_type& operator()(N... indices) const
  {
    return view()(indices...);
  }
  const value_type& operator[](std::size_t flat) const { return view()[flat]; }
  auto slice(std::size_t index) const { return view().slice(index); }
  const value_type* data() const { return view().data(); }
  const value_type* begin() const { return view().begin(); }
  const value_type* end() const { return view().end(); }
  std::size_t extent(std::size_t d) const { return view().extent(d); }
  std::size_t size() const { return view().size(); }
  bool empty() const { return view().empty(); }
  int device() const { return kHost; }
};

}  // namespace triton_pipeline
