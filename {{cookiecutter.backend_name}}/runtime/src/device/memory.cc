#include "device/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <utility>

#include "core/failure.h"
#include "device/device.h"

namespace triton_pipeline::detail {
namespace {

constexpr std::align_val_t kCacheLine{64};
alignas(64) char noBytes[1];

// A block that is too large to keep is faulted in anew by every request.
void preferHugePages(const Memory& memory) noexcept
{
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (memory.size >= 2 * kHugePage) {
    const std::size_t skipped = -memory.address() % kHugePage;
    const std::size_t whole = (memory.size - skipped) / kHugePage * kHugePage;
    madvise(memory.bytes() + skipped, whole, MADV_HUGEPAGE);
  }
}

bool allocatePinned(Memory& memory)
{
  constexpr int kOutOfMemory = 2;
  const int status = cuda().mallocHost(&memory.data, memory.size);
  if (status == kOutOfMemory) {
    cuda().getLastError();
    return false;
  }
  checkStatus(status, "allocating pinned memory");
  return true;
}

}  // namespace

Block::Block() noexcept : memory_{noBytes, 0, {}} {}

Block::Block(std::size_t size, Place place) : memory_{noBytes, size, place}
{
  if (size == 0) {
    return;
  }
  if (place.onGpu()) {
    const DeviceVisit visit(place.device);
    checkStatus(cuda().malloc(&memory_.data, size), "allocating GPU memory");
  } else if (!place.pinned || !allocatePinned(memory_)) {
    memory_.place.pinned = false;
    memory_.data = ::operator new(size, kCacheLine);
    preferHugePages(memory_);
  }
}

Block::~Block()
{
  if (memory_.size == 0) {
    return;
  }
  // A failure here means a dead GPU, which the next request reports.
  attempt([this] {
    if (memory_.place.onGpu()) {
      const DeviceVisit visit(memory_.place.device);
      cuda().free(memory_.data);
    } else if (memory_.place.pinned) {
      cuda().freeHost(memory_.data);
    } else {
      ::operator delete(memory_.data, kCacheLine);
    }
  });
}

void Block::swap(Block& other) noexcept
{
  std::swap(memory_, other.memory_);
}

Memory Buffer::reserve(std::size_t size, Place place)
{
  const Memory held = block_.memory();
  if (size == 0) {
    return {noBytes, 0, place};
  }
  if (size > held.size || held.place.device != place.device ||
      wantedPinned_ != place.pinned) {
    // Headroom, so that slowly growing requests do not each allocate.
    const std::size_t grown = std::min(held.size + held.size / 2, kMostKept);
    drop();
    Block(size > held.size ? std::max(size, grown) : size, place).swap(block_);
    wantedPinned_ = place.pinned;
  }
  used_ = std::max(used_, size);
  return block_.memory().slice(0, size);
}

void Buffer::endCall() noexcept
{
  const std::size_t held = block_.memory().size;
  const std::size_t used = std::exchange(used_, 0);
  if (held > kAlwaysKept) {
    wastefulCalls_ = used < held / 4 ? wastefulCalls_ + 1 : 0;
    const bool worthKeeping =
        !block_.memory().place.pageable() && wastefulCalls_ == 0;
    if ((held > kMostKept && !worthKeeping) || wastefulCalls_ >= kPatience) {
      drop();
    }
  }
}

void Buffer::trim() noexcept
{
  if (block_.memory().size > kAlwaysKept) {
    drop();
  }
}

void Buffer::drop() noexcept
{
  Block().swap(block_);
  wastefulCalls_ = 0;
}

}  // namespace triton_pipeline::detail
