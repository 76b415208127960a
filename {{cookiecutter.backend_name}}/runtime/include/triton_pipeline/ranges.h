// What the runtime needs to know of a container, a view or an input.
#pragma once

#include <triton_pipeline/view.h>

#include <iterator>

namespace triton_pipeline::detail {

// Views and inputs know their rank and device; containers are flat host memory.
template <typename Range, typename = void>
inline constexpr bool kIsShaped = false;
template <typename Range>
inline constexpr bool kIsShaped<Range, std::void_t<decltype(Range::kRank)>> =
    true;

template <typename Range, typename = void>
inline constexpr bool kIsRange = false;
template <typename Range>
inline constexpr bool kIsRange<
    Range, std::void_t<decltype(std::size(std::declval<const Range&>()))>> =
    true;

template <typename Range, bool = kIsShaped<Range>>
struct Elements {
  using Type = typename Range::value_type;
  static constexpr std::size_t kRank = Range::kRank;
};
template <typename Range>
struct Elements<Range, false> {
  using Type = typename std::iterator_traits<decltype(std::begin(
      std::declval<const Range&>()))>::value_type;
  static constexpr std::size_t kRank = 1;
};

template <typename Range>
using ElementOf = typename Elements<Range>::Type;

template <typename Range>
int deviceOf([[maybe_unused]] const Range& range)
{
  if constexpr (kIsShaped<Range>) {
    return range.device();
  } else {
    return kHost;
  }
}

template <typename Range>
void requireOnHost(const Range& range)
{
  if (deviceOf(range) != kHost) {
    throwNotOnHost();
  }
}

}  // namespace triton_pipeline::detail
