// Lists of different lengths, held as in Arrow and Awkward: all their values in
// one tensor, and in another the n + 1 offsets at which n lists start and end.
#pragma once

#include <triton_pipeline/inputs.h>
#include <triton_pipeline/outputs.h>

#include <functional>

namespace triton_pipeline {
namespace detail {

// `tensor` is null where the offsets have no name.
[[noreturn]] void throwBadOffsets(
    const char* tensor, std::size_t list, std::int64_t first, std::int64_t last,
    std::size_t values);
[[noreturn]] void throwNoOffsets(const char* tensor);

}  // namespace detail

// A range of views, one for each list.
template <typename Values, typename Offset>
class Jagged {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Values;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = Values;

    Iterator() = default;
    Iterator(const Jagged* lists, std::size_t at) : lists_(lists), at_(at) {}

    Values operator*() const { return (*lists_)[at_]; }
    Iterator& operator++()
    {
      ++at_;
      return *this;
    }
    Iterator operator++(int) { return {lists_, at_++}; }
    bool operator==(const Iterator& other) const { return at_ == other.at_; }
    bool operator!=(const Iterator& other) const { return at_ != other.at_; }

   private:
    const Jagged* lists_ = nullptr;
    std::size_t at_ = 0;
  };

  // Throws InvalidArgument for bad offsets.
  Jagged(Values values, View<const Offset, 1> offsets)
      : values_(values), offsets_(offsets)
  {
    detail::requireOnHost(offsets);
    if (offsets.empty()) {
      detail::throwNoOffsets(offsets.tensorName());
    }
    check(0, offsets[0], offsets[0]);
    for (std::size_t list = 0; list != size(); ++list) {
      check(list, offsets[list], offsets[list + 1]);
    }
  }

  std::size_t size() const { return offsets_.size() - 1; }
  bool empty() const { return size() == 0; }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size()}; }

  Values operator[](std::size_t list) const
  {
    if (list >= size()) {
      detail::throwOutOfBounds(offsets_.tensorName(), list, size());
    }
    // Checked again, since a client can rewrite shared memory meanwhile.
    const Offset first = offsets_[list];
    const Offset last = offsets_[list + 1];
    check(list, first, last);
    std::int64_t extents[Values::kRank] = {
        static_cast<std::int64_t>(last - first)};
    auto skipped = static_cast<std::size_t>(first);
    for (std::size_t d = 1; d != Values::kRank; ++d) {
      extents[d] = static_cast<std::int64_t>(values_.extent(d));
      skipped *= values_.extent(d);
    }
    return {
        values_.data() + skipped, &extents[0], values_.device(),
        values_.tensorName()};
  }

 private:
  void check(std::size_t list, Offset first, Offset last) const
  {
    const auto from = static_cast<std::int64_t>(first);
    const auto to = static_cast<std::int64_t>(last);
    if (from < 0 || to < from ||
        static_cast<std::size_t>(to) > values_.extent(0)) {
      detail::throwBadOffsets(
          offsets_.tensorName(), list, from, to, values_.extent(0));
    }
  }

  Values values_;
  View<const Offset, 1> offsets_;
};

namespace detail {

template <typename Tensor>
auto asView(const Tensor& tensor)
{
  if constexpr (std::is_base_of_v<InputBase, Tensor>) {
    return tensor.view();
  } else if constexpr (kIsShaped<Tensor>) {
    return tensor;
  } else {
    return View<const ElementOf<Tensor>, 1>(
        std::data(tensor), std::size(tensor));
  }
}

struct Itself {
  template <typename T>
  T&& operator()(T&& value) const
  {
    return std::forward<T>(value);
  }
};

}  // namespace detail

// Each is an input or a view, such as in.hits.rows<Hit>(). The lists divide the
// first dim of `values`, which may be on the GPU. Nothing is copied.
template <typename Values, typename Offsets>
auto jagged(const Values& values, const Offsets& offsets)
{
  using Offset = detail::ElementOf<Offsets>;
  using Given = decltype(detail::asView(offsets));
  using Lists = Jagged<decltype(detail::asView(values)), Offset>;
  if constexpr (!std::is_integral_v<Offset> || Given::kRank != 1) {
    static_assert(
        detail::kNever<Offsets>,
        "offsets are integers with one dim; with tp::Batch, pass "
        "view().slice(row) of both tensors");
    return std::array<decltype(detail::asView(values)), 0>();
  } else {
    static_assert(
        !std::is_same_v<Given, DeviceView<const Offset, 1>>,
        "offsets are checked on the host: declare them as tp::Input");
    return Lists(detail::asView(values), detail::asView(offsets));
  }
}

// Writes a range of ranges, of numbers, strings or rows. `part` picks the list
// out of each item, as &Track::hits does. `As` is for a tp::Raw of the rows.
template <
    typename As = void, typename Values, typename Offsets, typename Lists,
    typename Part = detail::Itself>
void assignJagged(
    Values& values, Offsets& offsets, const Lists& lists, Part part = {})
{
  using List = std::decay_t<decltype(std::invoke(part, *std::begin(lists)))>;
  if constexpr (!std::is_integral_v<typename Offsets::value_type>) {
    static_assert(detail::kNever<Offsets>, "offsets are integers");
  } else if constexpr (!detail::kIsRange<List>) {
    static_assert(
        detail::kNever<List>,
        "assignJagged takes a range of lists; where each is a member, add an "
        "argument such as &Track::hits");
  } else {
    using Row =
        std::conditional_t<std::is_void_v<As>, detail::ElementOf<List>, As>;
    const auto rows = values.appender();
    const auto ends = offsets.appender();
    std::size_t count = 0;
    ends.push_back(count);
    for (const auto& list : lists) {
      for (const auto& item : std::invoke(part, list)) {
        rows.template push_back<Row>(item);
        ++count;
      }
      ends.push_back(count);
    }
  }
}

}  // namespace triton_pipeline
