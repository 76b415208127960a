// Devices and errors.
#include <cstring>
#include <utility>

#include "machine.h"

namespace cuda_double {

// Never destroyed: libraries call CUDA while the process exits.
Machine& machine()
{
  static auto* const only = new Machine();
  return *only;
}

int& currentDevice()
{
  thread_local int device = 0;
  return device;
}

int& lastError()
{
  thread_local int status = 0;
  return status;
}

void makeContext(int device)
{
  const std::lock_guard lock(machine().mutex);
  if (!std::exchange(machine().gpus[device].hasContext, true)) {
    journal::note("context gpu%d %d", device, getpid());
  }
}

int violation(int status, const std::string& what)
{
  journal::note("violation %s", what.c_str());
  return status;
}

extern "C" {

int cudaGetDeviceCount(int* count)
{
  *count = kDevices;
  return 0;
}

int cudaGetDevice(int* device)
{
  *device = currentDevice();
  return 0;
}

int cudaSetDevice(int device)
{
  if (device < 0 || device >= kDevices) {
    return lastError() = kInvalidDevice;
  }
  if (const int status = journal::takeFailure(__func__)) {
    return lastError() = status;
  }
  makeContext(currentDevice() = device);
  return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active)
{
  const std::lock_guard lock(machine().mutex);
  *flags = 0;
  *active = machine().gpus[device].hasContext ? 1 : 0;
  return 0;
}

// The servers ask CUDA 12 for the memory and the compute capability.
int cudaGetDeviceProperties_v2(char* properties, int /*device*/)
{
  constexpr std::size_t kSize = 1032;
  constexpr std::size_t kMemoryOffset = 288;
  constexpr std::size_t kCapabilityOffset = 360;
  constexpr int kCapability[] = {9, 0};
  std::memset(properties, 0, kSize);
  std::memcpy(properties + kMemoryOffset, &kMemory, sizeof(kMemory));
  std::memcpy(properties + kCapabilityOffset, kCapability, sizeof(kCapability));
  return 0;
}

int cudaDeviceCanAccessPeer(int* can, int /*device*/, int /*peer*/)
{
  *can = 0;
  return 0;
}

int cudaMemGetInfo(std::size_t* available, std::size_t* total)
{
  *available = *total = kMemory;
  return 0;
}

int cudaPeekAtLastError()
{
  return lastError();
}

int cudaGetLastError()
{
  return std::exchange(lastError(), 0);
}

const char* cudaGetErrorString(int /*status*/)
{
  return "a simulated error";
}

}  // extern "C"
}  // namespace cuda_double
