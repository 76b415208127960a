#include "core/types.h"

#include <triton_pipeline/view.h>

#include <algorithm>
#include <iterator>

#include "core/text.h"

namespace triton_pipeline {

const char* nameOf(DataType type) noexcept
{
  return detail::infoOf(type).wire;
}

std::size_t sizeOf(DataType type) noexcept
{
  return detail::infoOf(type).size;
}

Shape::Shape(std::initializer_list<Extent> extents)
{
  for (const Extent& extent : extents) {
    append(extent.value);
  }
}

void Shape::throwTooManyDims()
{
  detail::refuse({"a tensor has at most ", kMaxRank, " dims"});
}

void Shape::throwNoSuchDim(std::size_t d) const
{
  detail::raise(
      {"shape ", *this, " has no dim ", static_cast<std::int64_t>(d)});
}

std::string Shape::str() const
{
  std::string text = "[";
  for (std::size_t d = 0; d < rank_; ++d) {
    text += d == 0 ? "" : ",";
    text += std::to_string(extents_[d]);
  }
  return text + "]";
}

bool Shape::operator==(const Shape& other) const noexcept
{
  return std::equal(begin(), end(), other.begin(), other.end());
}

namespace detail {

const TypeInfo& infoOf(DataType type) noexcept
{
  static constexpr TypeInfo kInvalid{
      DataType::Bytes, "INVALID", "", "", '?', 0};
  const std::size_t index = static_cast<std::size_t>(type) - 1;
  return index < std::size(kTypes) ? kTypes[index] : kInvalid;
}

std::optional<DataType> typeNamed(
    std::string_view name, const char* TypeInfo::* spelling) noexcept
{
  for (const TypeInfo& info : kTypes) {
    if (name == info.*spelling) {
      return info.type;
    }
  }
  return std::nullopt;
}

void requireViewable(
    std::string_view tensor, DataType type, const Shape& shape, DataType asked,
    std::size_t rank)
{
  const bool asScalar = rank == 0 && shape == Shape{1};
  if (asked != type || (rank != shape.rank() && !asScalar)) {
    raise(
        {"tensor \"", tensor, "\" is ", type, " ", shape,
         ", but was asked for as ", asked, " of rank ", rank});
  }
}

std::optional<std::size_t> product(
    const Shape& shape, std::size_t unit) noexcept
{
  auto total = static_cast<std::int64_t>(unit);
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(total, extent, &total)) {
      return std::nullopt;
    }
  }
  return static_cast<std::size_t>(total);
}

bool fits(const Shape& shape, std::size_t first, const Shape& dims) noexcept
{
  return shape.rank() == first + dims.rank() &&
         std::equal(
             dims.begin(), dims.end(), shape.begin() + first,
             [](std::int64_t dim, std::int64_t extent) {
               return dim == -1 || dim == extent;
             });
}

}  // namespace detail
}  // namespace triton_pipeline
