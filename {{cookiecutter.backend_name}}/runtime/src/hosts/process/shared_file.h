// Memory that two processes share: a file with no name, which cannot shrink, so
// that neither side can make the other fault. Its owner hands out segments, and
// both sides map the whole of it. Not for several threads at a time.
#pragma once

#include <vector>

#include "core/descriptor.h"
#include "device/memory.h"

namespace triton_pipeline::detail {

struct Segment {
  std::uint64_t offset = 0;
  std::uint64_t capacity = 0;  // 0: none
};

class SharedFile {
 public:
  SharedFile();  // a new one
  explicit SharedFile(Descriptor file) : file_(std::move(file)) {}
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;
  ~SharedFile();

  int file() const noexcept { return file_.number(); }

  // For the owner. A segment that is huge, or long unused, gives its memory
  // back.
  Segment acquire(std::size_t size);
  void release(Segment segment) noexcept;

  // For the other side too, once it is done with a segment.
  void discardIfHuge(Segment segment) const noexcept;

  // Throws Garbled unless the file has such a segment, of at least `size`.
  Memory map(Segment segment, std::size_t size);

 private:
  struct Spare {
    Segment segment;
    unsigned idleTrims;
  };

  void trim() noexcept;
  void discard(Segment segment) const noexcept;
  std::uint64_t fileSize() const;

  Descriptor file_;
  std::uint64_t end_ = 0;
  std::size_t made_ = 0;
  std::size_t releases_ = 0;
  std::vector<Spare> spare_;  // has room for them all
  std::uint64_t knownSize_ = 0;
  // Each is of the whole file, with room to grow. The earlier ones stay, since
  // their addresses may be in use.
  std::vector<Memory> mappings_;
};

}  // namespace triton_pipeline::detail
