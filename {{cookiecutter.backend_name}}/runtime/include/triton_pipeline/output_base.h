// What every kind of output asks of the runtime.
#pragma once

#include <triton_pipeline/declaration.h>

#include <utility>

namespace triton_pipeline::detail {

class OutputSlot;

struct Allocation {
  void* data;
  const std::int64_t* extents;
  int device;
};

class OutputBase : public Member {
 public:
  // False where no client wants it. Writing it anyway is harmless.
  bool requested() const;

  // Of a config's batch_output: the elements that it needs in this call.
  std::size_t expectedSize() const;

  // The response goes without it. An implicit state keeps its value.
  void omit();

 protected:
  explicit OutputBase(TensorSpec spec);

  // The open extents are given, or follow from the number of elements, or from
  // an array of the same rank.
  Allocation allocateWith(
      const std::int64_t* open, std::size_t count, bool zeroed);
  Allocation allocateHolding(std::size_t elements);
  Allocation allocateLike(
      const std::int64_t* extents, std::size_t rank, bool zeroed);

  // Between any kinds of memory, and complete on return.
  void copyInto(
      const Allocation& to, const void* from, std::size_t bytes, int device);

  // Host memory at the end of what has been appended.
  void* append(std::size_t bytes)
  {
    if (static_cast<std::size_t>(end_ - next_) < bytes) {
      makeRoom(bytes);
    }
    return std::exchange(next_, next_ + bytes);
  }
  void appendText(std::string_view text);

  // Also makes it count as written.
  void makeRoom(std::size_t bytes);

 private:
  OutputSlot& slot() const;

  OutputSlot* slot_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;

  friend class OutputSlot;
};

}  // namespace triton_pipeline::detail
