// The one table of data types, and arithmetic on shapes that cannot overflow.
#pragma once

#include <triton_pipeline/shape.h>
#include <triton_pipeline/types.h>

#include <optional>
#include <string_view>

namespace triton_pipeline::detail {

struct TypeInfo {
  DataType type;
  const char* wire;
  const char* config;
  const char* cpp;
  char numpyKind;  // NumPy has no BF16, and saves it as two opaque bytes
  std::size_t size;
};

inline constexpr TypeInfo kTypes[] = {
    {DataType::Bool, "BOOL", "TYPE_BOOL", "bool", 'b', 1},
    {DataType::UInt8, "UINT8", "TYPE_UINT8", "std::uint8_t", 'u', 1},
    {DataType::UInt16, "UINT16", "TYPE_UINT16", "std::uint16_t", 'u', 2},
    {DataType::UInt32, "UINT32", "TYPE_UINT32", "std::uint32_t", 'u', 4},
    {DataType::UInt64, "UINT64", "TYPE_UINT64", "std::uint64_t", 'u', 8},
    {DataType::Int8, "INT8", "TYPE_INT8", "std::int8_t", 'i', 1},
    {DataType::Int16, "INT16", "TYPE_INT16", "std::int16_t", 'i', 2},
    {DataType::Int32, "INT32", "TYPE_INT32", "std::int32_t", 'i', 4},
    {DataType::Int64, "INT64", "TYPE_INT64", "std::int64_t", 'i', 8},
    {DataType::Float16, "FP16", "TYPE_FP16", "tp::Half", 'f', 2},
    {DataType::Float32, "FP32", "TYPE_FP32", "float", 'f', 4},
    {DataType::Float64, "FP64", "TYPE_FP64", "double", 'f', 8},
    {DataType::Bytes, "BYTES", "TYPE_STRING", "tp::Bytes", 'S', 0},
    {DataType::BFloat16, "BF16", "TYPE_BF16", "tp::BFloat16", 'V', 2},
};

const TypeInfo& infoOf(DataType type) noexcept;

// `spelling` is &TypeInfo::wire or &TypeInfo::config.
std::optional<DataType> typeNamed(
    std::string_view name, const char* TypeInfo::* spelling) noexcept;

// Throws unless a tensor of `type` and `shape` can be viewed as it is asked
// for.
void requireViewable(
    std::string_view tensor, DataType type, const Shape& shape, DataType asked,
    std::size_t rank);

// The product of the extents and `unit`; empty for a negative extent or a
// product beyond int64.
std::optional<std::size_t> product(
    const Shape& shape, std::size_t unit = 1) noexcept;

// Whether `shape`, from dim `first` on, has the rank and fixed dims of `dims`.
bool fits(const Shape& shape, std::size_t first, const Shape& dims) noexcept;

}  // namespace triton_pipeline::detail
