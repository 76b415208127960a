// Copies and fills. Even pageable memory is read and written only at the wait.
#include <cstring>

#include "machine.h"

namespace cuda_double {
namespace {

// Values of cudaMemcpyKind.
constexpr int kDeviceToDevice = 3;
constexpr int kAnyDirection = 4;

std::string kindAt(const void* address)
{
  const int place = placeOf(address);
  if (place >= 0) {
    return "gpu" + std::to_string(place);
  }
  return place == kPinned ? "pinned" : "pageable";
}

bool overruns(const void* address, std::size_t size)
{
  const Allocation* found = allocationAt(address);
  return address == nullptr ||
         (found != nullptr &&
          static_cast<const char*>(address) + size > found->data + found->size);
}

int directionOf(const void* to, const void* from)
{
  return (placeOf(to) >= 0 ? 1 : 0) + (placeOf(from) >= 0 ? 2 : 0);
}

int queueCopy(
    void* to, const void* from, std::size_t size, int direction, Stream* stream)
{
  if (size == 0) {
    return 0;
  }
  if (overruns(to, size) || overruns(from, size)) {
    return violation(kInvalidValue, "a copy overruns its allocation");
  }
  if (direction != kAnyDirection && direction != directionOf(to, from)) {
    return violation(kInvalidValue, "a copy names the wrong direction");
  }
  journal::note(
      "copy %s %s %zu", kindAt(from).c_str(), kindAt(to).c_str(), size);
  return enqueue(stream, {to, from}, [=] {
    expose(allocationAt(to), true);
    expose(allocationAt(from), true);
    std::memmove(to, from, size);
    expose(allocationAt(to), false);
    expose(allocationAt(from), false);
    return 0;
  });
}

}  // namespace

extern "C" {

int cudaMemcpyAsync(
    void* to, const void* from, std::size_t size, int direction, Stream* stream)
{
  return call(
      __func__, [&] { return queueCopy(to, from, size, direction, stream); });
}

int cudaMemcpy(void* to, const void* from, std::size_t size, int direction)
{
  return call(__func__, [&] {
    const int status = queueCopy(to, from, size, direction, nullptr);
    return status != 0 ? status : synchronize(nullptr);
  });
}

int cudaMemcpyPeerAsync(
    void* to, int toDevice, const void* from, int fromDevice, std::size_t size,
    Stream* stream)
{
  return call(__func__, [&] {
    return placeOf(to) == toDevice && placeOf(from) == fromDevice
               ? queueCopy(to, from, size, kDeviceToDevice, stream)
               : violation(kInvalidValue, "a copy names the wrong device");
  });
}

int cudaMemsetAsync(void* data, int value, std::size_t size, Stream* stream)
{
  return call(__func__, [&] {
    if (size == 0) {
      return 0;
    }
    if (placeOf(data) != currentDevice() || overruns(data, size)) {
      return violation(kInvalidValue, "a fill is outside the device's memory");
    }
    return enqueue(stream, {data}, [=] {
      expose(allocationAt(data), true);
      std::memset(data, value, size);
      expose(allocationAt(data), false);
      return 0;
    });
  });
}

int cudaMemset(void* data, int value, std::size_t size)
{
  return cudaMemsetAsync(data, value, size, nullptr);
}

}  // extern "C"
}  // namespace cuda_double
