// The extents of a tensor, held without allocating.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

namespace triton_pipeline {

// The batch dim counts.
inline constexpr std::size_t kMaxRank = 16;

class Shape {
 public:
  // Lets {view.extent(0), 3} mix integer types.
  struct Extent {
    template <typename N, typename = std::enable_if_t<std::is_integral_v<N>>>
    Extent(N extent) : value(static_cast<std::int64_t>(extent))
    {
    }
    std::int64_t value;
  };

  Shape() = default;
  Shape(std::initializer_list<Extent> extents);

  void append(std::int64_t extent)
  {
    if (rank_ == kMaxRank) {
      throwTooManyDims();
    }
    extents_[rank_++] = extent;
  }

  void assign(const std::int64_t* extents, std::size_t rank)
  {
    if (rank > kMaxRank) {
      throwTooManyDims();
    }
    rank_ = rank;
    while (rank-- > 0) {
      extents_[rank] = extents[rank];
    }
  }

  std::size_t rank() const noexcept { return rank_; }
  std::int64_t operator[](std::size_t d) const { return extents_[checked(d)]; }
  std::int64_t& operator[](std::size_t d) { return extents_[checked(d)]; }
  const std::int64_t* begin() const noexcept { return extents_; }
  const std::int64_t* end() const noexcept { return extents_ + rank_; }

  // "[5,3]"
  std::string str() const;

  bool operator==(const Shape& other) const noexcept;
  bool operator!=(const Shape& other) const noexcept
  {
    return !(*this == other);
  }

 private:
  [[noreturn]] static void throwTooManyDims();
  [[noreturn]] void throwNoSuchDim(std::size_t d) const;

  std::size_t checked(std::size_t d) const
  {
    if (d >= rank_) {
      throwNoSuchDim(d);
    }
    return d;
  }

  std::size_t rank_ = 0;
  std::int64_t extents_[kMaxRank] = {};
};

}  // namespace triton_pipeline
