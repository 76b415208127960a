// Allocations, and sharing them between processes.
#include <sys/mman.h>

#include <cstring>

#include "machine.h"

namespace cuda_double {
namespace {

struct IpcHandle {
  std::size_t size;
  int process;
  int file;
  char unused[48];
};

std::string nameOf(int place)
{
  return place == kPinned ? "pinned" : "gpu" + std::to_string(place);
}

int mapFile(void** data, std::size_t size, int place, int file)
{
  const int access = place == kPinned ? PROT_READ | PROT_WRITE : PROT_NONE;
  *data = mmap(nullptr, size, access, MAP_SHARED, file, 0);
  if (*data == MAP_FAILED) {
    return violation(kInvalidValue, "memory could not be mapped");
  }
  machine().allocations[*data] = {static_cast<char*>(*data), size, place, file};
  return 0;
}

int allocate(void** data, std::size_t size, int place)
{
  *data = nullptr;
  if (size == 0) {
    return 0;
  }
  const int file = memfd_create("gpu", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(size)) != 0 ||
      mapFile(data, size, place, file) != 0) {
    return violation(kInvalidValue, "memory could not be allocated");
  }
  constexpr int kGarbage = 0xCD;
  expose(allocationAt(*data), true);
  std::memset(*data, kGarbage, size);
  expose(allocationAt(*data), false);
  journal::note("allocate %s %zu", nameOf(place).c_str(), size);
  return 0;
}

// The addresses stay taken, so that a use after this faults.
int unmap(const Allocation& allocation)
{
  finishWorkOn(allocation);
  const Allocation gone = allocation;
  machine().allocations.erase(gone.data);
  close(gone.file);
  const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS;
  return mmap(gone.data, gone.size, PROT_NONE, flags, -1, 0) == MAP_FAILED
             ? kInvalidValue
             : 0;
}

int release(void* data, bool pinned)
{
  if (data == nullptr) {
    return 0;
  }
  const Allocation* found = allocationAt(data);
  if (found == nullptr || found->data != data ||
      (found->place == kPinned) != pinned) {
    return violation(kInvalidValue, "a free of something else, or a second");
  }
  journal::note("free %s %zu", nameOf(found->place).c_str(), found->size);
  return unmap(*found);
}

int addressRange(void** base, std::size_t* size, const void* address)
{
  const std::lock_guard lock(machine().mutex);
  const Allocation* found = allocationAt(address);
  if (found == nullptr) {
    return kInvalidValue;
  }
  if (base != nullptr) {
    *base = found->data;
  }
  *size = found->size;
  return 0;
}

}  // namespace

const Allocation* allocationAt(const void* address)
{
  auto after = machine().allocations.upper_bound(address);
  if (after == machine().allocations.begin()) {
    return nullptr;
  }
  const Allocation& before = std::prev(after)->second;
  return address < before.data + before.size ? &before : nullptr;
}

int placeOf(const void* address)
{
  const Allocation* found = allocationAt(address);
  return found != nullptr ? found->place : kPageable;
}

void expose(const Allocation* allocation, bool exposed)
{
  if (allocation != nullptr && allocation->place != kPinned) {
    mprotect(
        allocation->data, allocation->size,
        exposed ? PROT_READ | PROT_WRITE : PROT_NONE);
  }
}

extern "C" {

int cudaMalloc(void** data, std::size_t size)
{
  return call(__func__, [&] { return allocate(data, size, currentDevice()); });
}

int cudaMallocHost(void** data, std::size_t size)
{
  return call(__func__, [&] { return allocate(data, size, kPinned); });
}

int cudaHostAlloc(void** data, std::size_t size, unsigned /*flags*/)
{
  return cudaMallocHost(data, size);
}

int cudaFree(void* data)
{
  return call(__func__, [&] { return release(data, false); });
}

int cudaFreeHost(void* data)
{
  return call(__func__, [&] { return release(data, true); });
}

int cudaIpcGetMemHandle(IpcHandle* handle, void* data)
{
  return call(__func__, [&] {
    const Allocation* found = allocationAt(data);
    if (found == nullptr) {
      return kInvalidValue;
    }
    *handle = {found->size, getpid(), found->file, {}};
    return 0;
  });
}

int cudaIpcOpenMemHandle(void** data, IpcHandle handle, unsigned /*flags*/)
{
  return call(__func__, [&] {
    const std::string path = "/proc/" + std::to_string(handle.process) +
                             "/fd/" + std::to_string(handle.file);
    const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
    return mapFile(data, handle.size, currentDevice(), file);
  });
}

int cudaIpcCloseMemHandle(void* data)
{
  return call(__func__, [&] {
    const Allocation* found = allocationAt(data);
    return found != nullptr ? unmap(*found) : kInvalidValue;
  });
}

// The server checks the size of a shared region with this driver function.
int cudaGetDriverEntryPoint(const char* name, void** function)
{
  const bool known = std::strcmp(name, "cuMemGetAddressRange") == 0;
  *function = known ? reinterpret_cast<void*>(&addressRange) : nullptr;
  return 0;
}

}  // extern "C"
}  // namespace cuda_double
