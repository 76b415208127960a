// Triton's 14 data types, and the C++ types that stand for them.
#pragma once

#include <triton_pipeline/half.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace triton_pipeline {

// Numbered as on Triton's C interface.
enum class DataType : std::uint8_t {
  Bool = 1,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  Float32,
  Float64,
  Bytes,
  BFloat16,
};

// Declares a tensor of byte strings. It reads as std::string_view and is
// written as std::string.
struct Bytes {};

// The name on the wire: "FP32", "BYTES".
const char* nameOf(DataType type) noexcept;

// The bytes in one element; 0 for BYTES.
std::size_t sizeOf(DataType type) noexcept;

namespace detail {

// Lets a static_assert wait until its template is used.
template <typename...>
inline constexpr bool kNever = false;

template <typename T>
inline constexpr bool kIsBytes =
    std::is_same_v<T, Bytes> || std::is_same_v<T, std::string> ||
    std::is_same_v<T, std::string_view>;

template <typename T>
using ReadAs = std::conditional_t<kIsBytes<T>, std::string_view, T>;

template <typename T>
using WriteAs = std::conditional_t<kIsBytes<T>, std::string, T>;

// Its address tells one type from another.
template <typename T>
inline char typeTag = 0;

}  // namespace detail

template <typename T>
constexpr DataType dataTypeOf()
{
  if constexpr (std::is_same_v<T, bool>) {
    return DataType::Bool;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    constexpr DataType narrowest =
        std::is_signed_v<T> ? DataType::Int8 : DataType::UInt8;
    constexpr int doublings = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DataType>(static_cast<int>(narrowest) + doublings);
  } else if constexpr (std::is_same_v<T, Half>) {
    return DataType::Float16;
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return DataType::BFloat16;
  } else if constexpr (std::is_same_v<T, float>) {
    return DataType::Float32;
  } else if constexpr (std::is_same_v<T, double>) {
    return DataType::Float64;
  } else {
    static_assert(
        detail::kIsBytes<T>,
        "a tensor's element is bool, an integer, float, double, tp::Half, "
        "tp::BFloat16 or tp::Bytes");
    return DataType::Bytes;
  }
}

}  // namespace triton_pipeline
