// The two 16-bit floating-point types. They store; arithmetic happens in float.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define TP_HOST_DEVICE __host__ __device__
#else
#define TP_HOST_DEVICE
#endif

namespace triton_pipeline {
namespace detail {

template <typename To, typename From>
TP_HOST_DEVICE To bitCast(From from)
{
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

// Rounds to nearest, ties to even.
TP_HOST_DEVICE inline std::uint32_t shiftRounded(
    std::uint32_t value, std::uint32_t shift)
{
  const std::uint32_t odd = (value >> shift) & 1U;
  return (value + (1U << (shift - 1U)) - 1U + odd) >> shift;
}

TP_HOST_DEVICE inline std::uint32_t halfMagnitude(std::uint32_t single)
{
  const std::uint32_t exponent = single >> 23U;
  if (single > 0x7F800000U) {
    return 0x7E00U;  // NaN
  }
  if (exponent > 142U) {
    return 0x7C00U;  // 2^16 or more
  }
  if (exponent > 112U) {
    return shiftRounded(single - (112U << 23U), 13U);
  }
  if (exponent < 102U) {
    return 0U;  // under half of the least subnormal
  }
  return shiftRounded((single & 0x7FFFFFU) | 0x800000U, 126U - exponent);
}

}  // namespace detail

// IEEE 754 binary16, laid out like CUDA's __half.
struct Half {
  Half() = default;

  TP_HOST_DEVICE Half(float value)
  {
    const auto single = detail::bitCast<std::uint32_t>(value);
    bits = static_cast<std::uint16_t>(
        ((single >> 16U) & 0x8000U) |
        detail::halfMagnitude(single & 0x7FFFFFFFU));
  }

  TP_HOST_DEVICE operator float() const
  {
    const std::uint32_t magnitude = bits & 0x7FFFU;
    const std::uint32_t bias = magnitude < 0x7C00U ? 112U : 224U;
    const float value =
        magnitude < 0x400U
            ? static_cast<float>(magnitude) / 16777216.0F
            : detail::bitCast<float>((magnitude << 13U) + (bias << 23U));
    return (bits & 0x8000U) != 0U ? -value : value;
  }

  std::uint16_t bits;
};

// The upper half of a float, laid out like CUDA's __nv_bfloat16.
struct BFloat16 {
  BFloat16() = default;

  TP_HOST_DEVICE BFloat16(float value)
  {
    const auto single = detail::bitCast<std::uint32_t>(value);
    const bool isNan = (single & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<std::uint16_t>(
        isNan ? (single >> 16U) | 0x40U : detail::shiftRounded(single, 16U));
  }

  TP_HOST_DEVICE operator float() const
  {
    return detail::bitCast<float>(static_cast<std::uint32_t>(bits) << 16U);
  }

  std::uint16_t bits;
};

}  // namespace triton_pipeline
