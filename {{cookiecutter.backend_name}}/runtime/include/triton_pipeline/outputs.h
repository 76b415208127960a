// The members of a pipeline's Outputs struct.
#pragma once

#include <triton_pipeline/appender.h>
#include <triton_pipeline/output_base.h>
#include <triton_pipeline/ranges.h>
#include <triton_pipeline/rows.h>

#include <algorithm>
#include <initializer_list>

namespace triton_pipeline {
namespace detail {

template <typename T, bool OnDevice, std::int64_t... Dims>
class BasicOutput : public OutputBase {
  using Layout = RowLayout<T, Dims...>;
  static constexpr std::size_t kOpen = (0U + ... + (Dims == -1 ? 1U : 0U));
  static constexpr std::size_t kNamed = (0U + ... + (isNamed(Dims) ? 1U : 0U));

 public:
  using value_type = WriteAs<T>;
  static constexpr std::size_t kRank = sizeof...(Dims);
  using ViewType = ViewOn<value_type, kRank, OnDevice>;

  explicit BasicOutput(std::string_view name)
      : OutputBase(declare<T, OnDevice, Dims...>(name, false))
  {
  }

  // Takes the -1 extents, or those and the named ones. The view is zeroed, and
  // valid until it is sent.
  template <typename... N>
  ViewType allocate(N... extents)
  {
    return viewOf(allocateGiven(true, 1, extents...));
  }

  // Faster, but whatever is not overwritten leaks an earlier request's data.
  template <typename... N>
  ViewType allocateUninitialized(N... extents)
  {
    return viewOf(allocateGiven(false, 1, extents...));
  }

  template <typename Row, typename... N>
  auto allocateRows(N... extents)
  {
    if constexpr (Layout::template holds<Row>()) {
      constexpr bool kCountsBytes =
          Layout::kHoldsRecords &&
          (Layout::kLastDim == -1 ||
           (isNamed(Layout::kLastDim) && sizeof...(N) > kOpen));
      const Allocation made =
          allocateGiven(true, kCountsBytes ? sizeof(Row) : 1, extents...);
      return viewRows<Viewed<Row>, Layout, OnDevice>(
          name().c_str(), static_cast<Viewed<Row>*>(made.data), made.extents,
          made.device);
    } else {
      return ViewOn<Viewed<Row>, Layout::template kLeading<Row>, OnDevice>();
    }
  }

  // Copies a container, an input or a view, and infers the open extent.
  template <typename Range>
  ViewType assign(const Range& range)
  {
    if constexpr (!kIsRange<Range>) {
      static_assert(
          kNever<Range>,
          "assign takes a container, a view or an input; for one value, call "
          "set");
    } else if constexpr (kCasts<ElementOf<Range>, value_type>) {
      return assignElements(range);
    } else if constexpr (kIsBytes<T> || kIsBytes<ElementOf<Range>>) {
      static_assert(
          kNever<Range>,
          "a BYTES output is assigned a range of strings, and no other is; for "
          "one string, call set");
    } else {
      return assignRows(range);
    }
    return {};
  }

  ViewType assign(std::initializer_list<BracedValue<value_type>> values)
  {
    return assignElements(values);
  }
  template <typename Text = T, typename = std::enable_if_t<kIsBytes<Text>>>
  ViewType assign(std::initializer_list<std::string_view> values)
  {
    return assignElements(values);
  }

  // `As` is for a tp::Raw of the range's rows.
  template <typename As = void, typename Range>
  ViewType assignRows(const Range& rows)
  {
    using Row = std::conditional_t<std::is_void_v<As>, ElementOf<Range>, As>;
    static_assert(
        std::is_same_v<Viewed<Row>, Viewed<ElementOf<Range>>>,
        "in assignRows<tp::Raw<Row>>(range), Row is what the range holds");
    if constexpr (OnDevice) {
      if constexpr (Layout::template holds<Row>()) {
        const Allocation made =
            allocateFor<Layout::template kLeading<Row>, Row>(rows);
        copyInto(
            made, std::data(rows), std::size(rows) * sizeof(Row),
            deviceOf(rows));
        return viewOf(made);
      }
    } else if constexpr (Layout::template takes<Row>()) {
      requireOnHost(rows);
      const ViewType view =
          viewOf(allocateFor<Layout::template kLeading<Row>, Row>(rows));
      T* next = view.data();
      for (const auto& row : rows) {
        next = Layout::template store<Row>(row, next, name().c_str());
      }
      return view;
    }
    return {};
  }

  // For where the count is not known in advance. The output is now written, and
  // empty.
  Appender<BasicOutput> appender() { return Appender<BasicOutput>(*this); }

  // Writes an output that has one element.
  template <typename Value = value_type>
  void set(const Value& value)
  {
    // As a bool, an optional value would only say whether it is there.
    if constexpr (
        std::is_convertible_v<const Value&, value_type> ||
        (kCasts<Value, value_type> && !std::is_same_v<T, bool>)) {
      assign({narrow<value_type>(value, name().c_str())});
    } else {
      static_assert(
          kNever<Value>,
          "set takes one value of the output's type, such as in.x(); for a "
          "container or an input, call assign");
    }
  }

 private:
  using BracedRow = std::array<BracedValue<value_type>, Layout::kWidth>;

  ViewType viewOf(const Allocation& made) const
  {
    return {
        static_cast<value_type*>(made.data), made.extents, made.device,
        name().c_str()};
  }

  // The last extent counts in units of `unit`.
  template <typename... N>
  Allocation allocateGiven(bool zeroed, std::int64_t unit, N... extents)
  {
    constexpr std::size_t kGiven = sizeof...(N);
    static_assert(
        kGiven == kOpen || kGiven == kOpen + kNamed,
        "allocate takes one extent for each -1 in the declaration, or for each "
        "-1 and tp::Dim; and none for tp::Batch or a fixed dim");
    static_assert(kIntegers<N...>, "an extent must be an integer");
    std::int64_t open[] = {static_cast<std::int64_t>(extents)..., 0};
    std::int64_t& last = open[kGiven == 0 ? 0 : kGiven - 1];
    last = last < 0 ? last : std::min(last, INT64_MAX / unit) * unit;
    return allocateWith(open, kGiven, zeroed);
  }

  // For a range of rows, or of elements where `Row` is void. It gives the first
  // `Rank` extents if it has as many.
  template <std::size_t Rank, typename Row, typename Range>
  Allocation allocateFor(const Range& range)
  {
    std::size_t width = 1;
    if constexpr (!std::is_void_v<Row>) {
      width = Layout::template kElementsIn<Row>;
    }
    if constexpr (Rank > 1 && Elements<Range>::kRank == Rank) {
      std::int64_t extents[] = {Dims...};
      for (std::size_t d = 0; d != Rank; ++d) {
        extents[d] = static_cast<std::int64_t>(range.extent(d));
      }
      extents[Rank - 1] *=
          static_cast<std::int64_t>(Layout::kHoldsRecords ? width : 1);
      return allocateLike(extents, kRank, false);
    } else {
      static_assert(
          kOpen <= 1,
          "assign can infer one open extent: pass a tp::View of the output's "
          "rank, or call allocate with every extent");
      return allocateHolding(std::size(range) * width);
    }
  }

  template <typename Range>
  ViewType assignElements(const Range& range)
  {
    using From = ElementOf<Range>;
    constexpr bool kSame = std::is_same_v<From, value_type> ||
                           std::is_same_v<From, BracedValue<value_type>>;
    if constexpr (!OnDevice) {
      requireOnHost(range);
    }
    const Allocation made = allocateFor<kRank, void>(range);
    auto* to = static_cast<value_type*>(made.data);
    if constexpr (OnDevice) {
      static_assert(kSame, "a copy to the GPU cannot convert the elements");
      copyInto(
          made, std::data(range), std::size(range) * sizeof(T),
          deviceOf(range));
    } else if constexpr (kSame) {
      std::copy(std::begin(range), std::end(range), to);
    } else {
      for (const From& element : range) {
        *to++ = narrow<value_type>(element, name().c_str());
      }
    }
    return viewOf(made);
  }

  template <typename Row>
  void addRow(const Row& row)
  {
    if constexpr (kOpen > 1) {
      static_assert(kNever<Row>, "rows can be appended along one open dim");
    } else if constexpr (kIsBytes<T> && kCasts<Row, std::string_view>) {
      appendText(std::string_view(row));
    } else if constexpr (Layout::kHoldsRecords && kIsNumber<Row>) {
      const T byte = narrow<T>(row, name().c_str());
      *static_cast<T*>(append(1)) = byte;
    } else if constexpr (Layout::template takes<Row>()) {
      // Converted first, so that a number that does not fit adds no row.
      T numbers[Layout::template kElementsIn<Row>];
      Layout::store(row, numbers, name().c_str());
      std::memcpy(append(sizeof(numbers)), numbers, sizeof(numbers));
    }
  }

  friend Appender<BasicOutput>;
};

}  // namespace detail

template <typename T, std::int64_t... Dims>
using Output = detail::BasicOutput<T, false, Dims...>;

template <typename T, std::int64_t... Dims>
using DeviceOutput = detail::BasicOutput<T, true, Dims...>;

}  // namespace triton_pipeline
