// Converts a number for an output, and refuses one that an integer cannot hold.
#pragma once

#include <triton_pipeline/types.h>

#include <limits>

namespace triton_pipeline::detail {

template <typename T>
inline constexpr bool kIsNumber =
    std::is_arithmetic_v<T> || std::is_same_v<T, Half> ||
    std::is_same_v<T, BFloat16>;

template <typename T>
inline constexpr bool kIsInteger =
    std::is_integral_v<T> && !std::is_same_v<T, bool>;

// `output` is null where its name is not known.
[[noreturn]] void throwDoesNotFit(
    const char* output, DataType type, long double number);

// A fraction is dropped, as in any conversion.
template <typename To, typename From>
constexpr bool fitsIn([[maybe_unused]] From number)
{
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From>) {
    constexpr auto kHalf = Limits::max() / 2 + 1;
    const From tooLarge = static_cast<From>(kHalf) * 2;
    return number < tooLarge && number - static_cast<From>(Limits::min()) > -1;
  } else if constexpr (std::is_same_v<From, char> && sizeof(To) == 1) {
    return true;  // a byte of text, whatever its sign
  } else if constexpr (std::is_signed_v<From>) {
    return number < 0 ? number >= static_cast<std::int64_t>(Limits::min())
                      : fitsIn<To>(static_cast<std::uint64_t>(number));
  } else {
    return number <= static_cast<std::uint64_t>(Limits::max());
  }
}

template <typename To, typename From>
To narrow(const From& value, [[maybe_unused]] const char* output)
{
  if constexpr (kIsInteger<To> && std::is_enum_v<From>) {
    return narrow<To>(static_cast<std::underlying_type_t<From>>(value), output);
  } else if constexpr (
      kIsInteger<To> && kIsNumber<From> && std::is_class_v<From>) {
    return narrow<To>(static_cast<float>(value), output);
  } else {
    if constexpr (
        kIsInteger<To> && kIsNumber<From> && !std::is_same_v<From, bool>) {
      if (!fitsIn<To>(value)) {
        throwDoesNotFit(output, dataTypeOf<To>(), value);
      }
    }
    return static_cast<To>(value);
  }
}

// An integer in a list such as {1, n}, which would otherwise wrap before the
// output sees it.
template <typename T>
struct CheckedInteger {
  template <
      typename From,
      typename = std::enable_if_t<std::is_convertible_v<const From&, T>>>
  CheckedInteger(const From& number) : value(narrow<T>(number, nullptr))
  {
  }
  operator T() const { return value; }

  T value;
};

template <typename T>
using BracedValue = std::conditional_t<kIsInteger<T>, CheckedInteger<T>, T>;

}  // namespace triton_pipeline::detail
