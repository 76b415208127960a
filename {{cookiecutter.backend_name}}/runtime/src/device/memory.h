// Bytes, where they live, and who owns them.
#pragma once

#include <triton_pipeline/view.h>

#include <cstddef>
#include <cstdint>

namespace triton_pipeline::detail {

struct Place {
  int device = kHost;
  bool pinned = false;

  bool onGpu() const noexcept { return device != kHost; }
  bool pageable() const noexcept { return !onGpu() && !pinned; }
};

struct Memory {
  void* data = nullptr;
  std::size_t size = 0;
  Place place;

  char* bytes() const noexcept { return static_cast<char*>(data); }

  Memory slice(std::size_t offset, std::size_t length) const noexcept
  {
    return {bytes() + offset, length, place};
  }

  // Whether code on `device` can use it as it is. Pipelines read bytes as
  // structs, and kernels count on cudaMalloc's alignment; a client must not be
  // able to crash either with an offset.
  bool usableOn(int device) const noexcept
  {
    constexpr std::size_t kHostAlignment = 16;
    constexpr std::size_t kGpuAlignment = 256;
    return place.device == device &&
           address() % (device == kHost ? kHostAlignment : kGpuAlignment) == 0;
  }

  bool overlaps(const Memory& other) const noexcept
  {
    return address() < other.address() + other.size &&
           other.address() < address() + size;
  }

  std::uintptr_t address() const noexcept
  {
    return reinterpret_cast<std::uintptr_t>(data);
  }
};

// An allocation of any kind of memory. An empty one still has an address, so
// that an empty tensor can be told from an absent one. Where pinned memory has
// run out, it is pageable.
class Block {
 public:
  Block() noexcept;
  Block(std::size_t size, Place place);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  const Memory& memory() const noexcept { return memory_; }
  void swap(Block& other) noexcept;

 private:
  Memory memory_;
};

// Staging memory that is kept between calls, but not for ever.
class Buffer {
 public:
  // A larger one is freed as soon as its call ends, unless it came from CUDA
  // and that call needed it: CUDA allocates slowly, and stalls the GPU to free.
  static constexpr std::size_t kMostKept = std::size_t{64} << 20U;

  static constexpr std::size_t kAlwaysKept = std::size_t{1} << 20U;
  // The calls that one in between may go without being needed.
  static constexpr unsigned kPatience = 64;

  Memory reserve(std::size_t size, Place place);
  void endCall() noexcept;
  void trim() noexcept;

 private:
  void drop() noexcept;

  Block block_;
  bool wantedPinned_ = false;
  std::size_t used_ = 0;
  unsigned wastefulCalls_ = 0;
};

}  // namespace triton_pipeline::detail
