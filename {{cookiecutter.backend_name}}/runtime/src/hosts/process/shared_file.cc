#include "hosts/process/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "core/files.h"
#include "hosts/process/message.h"

namespace triton_pipeline::detail {
namespace {

// A multiple of every page size.
constexpr std::uint64_t kLeastSegment = 65536;

// A conda or CVMFS toolchain's C library may be too old to name these.
constexpr unsigned kCloseOnExecAndSealable = 3;
constexpr int kAddSeals = 1033;
constexpr int kNoShrinkingNorMoreSeals = 3;
constexpr int kPunchHoleAndKeepSize = 3;

}  // namespace

SharedFile::SharedFile()
    : file_(
          static_cast<int>(syscall(
              SYS_memfd_create, "triton_pipeline", kCloseOnExecAndSealable)))
{
  if (file() < 0 || fcntl(file(), kAddSeals, kNoShrinkingNorMoreSeals) != 0) {
    raiseFileError("make", "shared memory");
  }
}

Segment SharedFile::acquire(std::size_t size)
{
  std::uint64_t capacity = kLeastSegment;
  while (capacity < size) {
    capacity *= 2;
  }
  const auto found = std::find_if(
      spare_.rbegin(), spare_.rend(), [capacity](const Spare& each) {
        return each.segment.capacity == capacity;
      });
  if (found != spare_.rend()) {
    const Segment segment = found->segment;
    spare_.erase(std::next(found).base());
    return segment;
  }
  spare_.reserve(made_ + 1);
  if (fileSize() < end_ + capacity &&
      ftruncate(file(), static_cast<off_t>(end_ + capacity)) != 0) {
    raiseFileError("grow", "shared memory");
  }
  ++made_;
  return {std::exchange(end_, end_ + capacity), capacity};
}

void SharedFile::release(Segment segment) noexcept
{
  if (segment.capacity > 0) {
    discardIfHuge(segment);
    spare_.push_back({segment, true});
  }
  if (++releases_ % Buffer::kPatience == 0) {
    trim();
  }
}

void SharedFile::trim() noexcept
{
  for (Spare& spare : spare_) {
    if (!std::exchange(spare.usedSinceTrim, false) &&
        spare.segment.capacity > Buffer::kAlwaysKept) {
      discard(spare.segment);
    }
  }
}

void SharedFile::discardIfHuge(Segment segment) const noexcept
{
  if (segment.capacity > Buffer::kMostKept) {
    discard(segment);
  }
}

void SharedFile::discard(Segment segment) const noexcept
{
  fallocate(
      file(), kPunchHoleAndKeepSize, static_cast<off_t>(segment.offset),
      static_cast<off_t>(segment.capacity));
}

Memory SharedFile::map(Segment segment, std::size_t size)
{
  requireSense(size <= segment.capacity, "a tensor larger than its memory");
  if (size == 0) {
    return Block().memory();
  }
  auto found = mapped_.find({segment.offset, segment.capacity});
  if (found == mapped_.end()) {
    const std::uint64_t whole = fileSize();
    requireSense(
        segment.offset % kLeastSegment == 0 && segment.offset <= whole &&
            segment.capacity <= whole - segment.offset &&
            segment.capacity / 2 <=
                std::max<std::uint64_t>(size, kLeastSegment),
        "memory that is not shared");
    void* address = mmap(
        nullptr, segment.capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file(),
        static_cast<off_t>(segment.offset));
    if (address == MAP_FAILED) {
      raiseFileError("map", "shared memory");
    }
    found =
        mapped_.emplace(std::pair(segment.offset, segment.capacity), address)
            .first;
  }
  return {found->second, size, {}};
}

void SharedFile::limitMappings() noexcept
{
  constexpr std::size_t kMostMappings = 2048;
  if (mapped_.size() > kMostMappings) {
    unmapAll();
  }
}

void SharedFile::unmapAll() noexcept
{
  for (const auto& [segment, address] : mapped_) {
    munmap(address, segment.second);
  }
  mapped_.clear();
}

std::uint64_t SharedFile::fileSize() const
{
  struct stat status{};
  if (fstat(file(), &status) != 0) {
    raiseFileError("measure", "shared memory");
  }
  return static_cast<std::uint64_t>(status.st_size);
}

}  // namespace triton_pipeline::detail
