// A CPU project links no CUDA, yet Triton may hand it GPU memory (CUDA shared
// memory, ensembles). Only then it borrows the runtime that the server loaded.
#include <dlfcn.h>

#include "device/cuda_api.h"

namespace triton_pipeline::detail {
namespace {

template <typename Function>
bool borrow(Function& function, const char* name) noexcept
{
  function = reinterpret_cast<Function>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

}  // namespace

bool builtWithCuda() noexcept
{
  return false;
}

const CudaApi* findCuda() noexcept
{
  static CudaApi api{};
  static const bool found =
      borrow(api.getDeviceCount, "cudaGetDeviceCount") &&
      borrow(api.getDevice, "cudaGetDevice") &&
      borrow(api.setDevice, "cudaSetDevice") &&
      borrow(api.streamCreate, "cudaStreamCreate") &&
      borrow(api.streamDestroy, "cudaStreamDestroy") &&
      borrow(api.streamSynchronize, "cudaStreamSynchronize") &&
      borrow(api.streamIsCapturing, "cudaStreamIsCapturing") &&
      borrow(api.streamEndCapture, "cudaStreamEndCapture") &&
      borrow(api.graphDestroy, "cudaGraphDestroy") &&
      borrow(api.malloc, "cudaMalloc") && borrow(api.free, "cudaFree") &&
      borrow(api.mallocHost, "cudaMallocHost") &&
      borrow(api.freeHost, "cudaFreeHost") &&
      borrow(api.memcpyAsync, "cudaMemcpyAsync") &&
      borrow(api.memsetAsync, "cudaMemsetAsync") &&
      borrow(api.getLastError, "cudaGetLastError") &&
      borrow(api.getErrorString, "cudaGetErrorString");
  return found ? &api : nullptr;
}

void pushProfilerRange(const char* /*name*/) noexcept {}

void popProfilerRange() noexcept {}

}  // namespace triton_pipeline::detail
