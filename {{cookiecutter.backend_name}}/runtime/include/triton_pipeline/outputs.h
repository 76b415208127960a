// The members of a pipeline's Outputs struct.
#pragma once

#include <triton_pipeline/declaration.h>
#include <triton_pipeline/view.h>

#include <algorithm>
#include <initializer_list>
#include <iterator>

namespace triton_pipeline {
namespace detail {

class OutputSlot;

class OutputBase : public Member {
 public:
  // False where no client wants it. Writing it anyway is harmless.
  bool requested() const;

 protected:
  struct Allocation {
    void* data;
    const std::int64_t* extents;
    int device;
  };

  explicit OutputBase(TensorSpec spec);

  // The declared shape with its -1 extents taken from `open`, from the number
  // of elements, or from an array of the same rank.
  Shape shapeWith(const std::int64_t* open) const;
  Shape shapeHolding(std::size_t count) const;
  Shape shapeLike(const Shape& source) const;

  Allocation allocateAs(const Shape& shape, bool zeroed);
  void copyToDevice(void* to, const void* from, std::size_t bytes, int device);

 private:
  OutputSlot& slot() const;

  OutputSlot* slot_ = nullptr;

  friend class OutputSlot;
};

// Views and inputs know their rank and device; containers are flat host memory.
template <typename Range, typename = void>
inline constexpr bool kIsShaped = false;
template <typename Range>
inline constexpr bool kIsShaped<Range, std::void_t<decltype(Range::kRank)>> =
    true;

template <typename Range>
constexpr std::size_t rankOf()
{
  if constexpr (kIsShaped<Range>) {
    return Range::kRank;
  } else {
    return 1;
  }
}

template <typename Range>
int deviceOf([[maybe_unused]] const Range& range)
{
  if constexpr (kIsShaped<Range>) {
    return range.device();
  } else {
    return kHost;
  }
}

template <typename T, bool OnDevice, std::int64_t... Dims>
class BasicOutput : public OutputBase {
  static constexpr std::size_t kOpen = (0U + ... + (Dims == -1 ? 1U : 0U));

 public:
  using value_type = WriteAs<T>;
  static constexpr std::size_t kRank = sizeof...(Dims);
  using ViewType = std::conditional_t<
      OnDevice, DeviceView<value_type, kRank>, View<value_type, kRank>>;

  explicit BasicOutput(std::string_view name)
      : OutputBase(declare<T, OnDevice, Dims...>(name, false))
  {
  }

  // Takes the -1 extents. The view is zeroed, and valid until it is sent.
  template <typename... N>
  ViewType allocate(N... extents)
  {
    return viewOf(shapeFrom(extents...), true);
  }

  // Faster, but whatever is not overwritten leaks an earlier request's data.
  template <typename... N>
  ViewType allocateUninitialized(N... extents)
  {
    return viewOf(shapeFrom(extents...), false);
  }

  // Copies a container, an input or a view, and infers the open extent.
  template <typename Range>
  ViewType assign(const Range& range)
  {
    const ViewType view = viewOf(shapeFor(range), false);
    if constexpr (OnDevice) {
      const value_type* from = std::data(range);
      copyToDevice(
          view.data(), from, std::size(range) * sizeof(T), deviceOf(range));
    } else {
      if (deviceOf(range) != kHost) {
        throwNotOnHost();
      }
      copyConverting(std::begin(range), std::end(range), view.data());
    }
    return view;
  }

  ViewType assign(std::initializer_list<value_type> values)
  {
    return assign<std::initializer_list<value_type>>(values);
  }

  // Writes an output that has one element.
  void set(const value_type& value) { assign({value}); }

 private:
  ViewType viewOf(const Shape& shape, bool zeroed)
  {
    const Allocation made = allocateAs(shape, zeroed);
    return ViewType(
        static_cast<value_type*>(made.data), made.extents, made.device);
  }

  template <typename... N>
  Shape shapeFrom(N... extents) const
  {
    static_assert(
        sizeof...(N) == kOpen,
        "allocate takes one extent for each -1 in the declaration, and none "
        "for tp::Batch or a fixed dim");
    static_assert(kIntegers<N...>, "an extent must be an integer");
    const std::int64_t open[] = {static_cast<std::int64_t>(extents)..., 0};
    return shapeWith(open);
  }

  template <typename Range>
  Shape shapeFor(const Range& range) const
  {
    if constexpr (kOpen <= 1 && (kRank <= 1 || rankOf<Range>() != kRank)) {
      return shapeHolding(std::size(range));
    } else {
      static_assert(
          rankOf<Range>() == kRank,
          "assign can infer one open extent: pass a tp::View of the output's "
          "rank, or call allocate with every extent");
      Shape source;
      for (std::size_t d = 0; d != kRank; ++d) {
        source.append(static_cast<std::int64_t>(range.extent(d)));
      }
      return shapeLike(source);
    }
  }

  template <typename Iterator>
  static void copyConverting(Iterator first, Iterator last, value_type* to)
  {
    using From = typename std::iterator_traits<Iterator>::value_type;
    if constexpr (std::is_same_v<From, value_type>) {
      std::copy(first, last, to);
    } else {
      std::transform(first, last, to, [](const From& element) {
        return static_cast<value_type>(element);
      });
    }
  }
};

}  // namespace detail

template <typename T, std::int64_t... Dims>
using Output = detail::BasicOutput<T, false, Dims...>;

template <typename T, std::int64_t... Dims>
using DeviceOutput = detail::BasicOutput<T, true, Dims...>;

}  // namespace triton_pipeline
