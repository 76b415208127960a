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

SharedFile::~SharedFile()
{
  for (const Memory& mapping : mappings_) {
    munmap(mapping.data, mapping.size);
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
    spare_.push_back({segment, 0});
  }
  if (++releases_ % Buffer::kPatience == 0) {
    trim();
  }
}

void SharedFile::trim() noexcept
{
  for (Spare& spare : spare_) {
    if (++spare.idleTrims == 2) {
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
  const auto isInFile = [&] {
    return segment.offset <= knownSize_ &&
           segment.capacity <= knownSize_ - segment.offset;
  };
  if (!isInFile()) {
    knownSize_ = fileSize();
  }
  requireSense(
      segment.offset % kLeastSegment == 0 && isInFile(),
      "memory that is not shared");
  if (mappings_.empty() || mappings_.back().size < knownSize_) {
    mappings_.reserve(mappings_.size() + 1);
    void* address = mmap(
        nullptr, 2 * knownSize_, PROT_READ | PROT_WRITE, MAP_SHARED, file(), 0);
    if (address == MAP_FAILED) {
      raiseFileError("map", "shared memory");
    }
    mappings_.push_back({address, 2 * knownSize_, {}});
  }
  return mappings_.back().slice(segment.offset, size);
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
