// A CUDA project calls the runtime that it was linked with.
#include <cuda_runtime_api.h>

#include "device/cuda_api.h"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define TP_HAS_NVTX
#endif

namespace triton_pipeline::detail {
namespace {

template <auto Function, typename... Arguments>
int asStatus(Arguments... arguments)
{
  return Function(arguments...);
}

}  // namespace

bool builtWithCuda() noexcept
{
  return true;
}

const CudaApi* findCuda() noexcept
{
  static constexpr CudaApi kLinked{
      &asStatus<cudaGetDeviceCount>,
      &asStatus<cudaGetDevice>,
      &asStatus<cudaSetDevice>,
      &asStatus<cudaStreamCreate>,
      &asStatus<cudaStreamDestroy>,
      &asStatus<cudaStreamSynchronize>,
      [](cudaStream_t stream, int* capturing) -> int {
        cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
        const cudaError_t status = cudaStreamIsCapturing(stream, &state);
        *capturing = state;
        return status;
      },
      &asStatus<cudaStreamEndCapture>,
      &asStatus<cudaGraphDestroy>,
      &asStatus<cudaMalloc>,
      &asStatus<cudaFree>,
      &asStatus<cudaMallocHost>,
      &asStatus<cudaFreeHost>,
      [](void* to, const void* from, std::size_t bytes, int kind,
         cudaStream_t stream) -> int {
        return cudaMemcpyAsync(
            to, from, bytes, static_cast<cudaMemcpyKind>(kind), stream);
      },
      &asStatus<cudaMemsetAsync>,
      &asStatus<cudaGetLastError>,
      [](int status) {
        return cudaGetErrorString(static_cast<cudaError_t>(status));
      }};
  return &kLinked;
}

void pushProfilerRange([[maybe_unused]] const char* name) noexcept
{
#ifdef TP_HAS_NVTX
  nvtxRangePushA(name);
#endif
}

void popProfilerRange() noexcept
{
#ifdef TP_HAS_NVTX
  nvtxRangePop();
#endif
}

}  // namespace triton_pipeline::detail
