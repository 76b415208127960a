// For code that calls CUDA itself.
#pragma once

#include <cuda_runtime_api.h>
#include <triton_pipeline/errors.h>
#include <triton_pipeline/view.h>

namespace triton_pipeline {
namespace detail {
[[noreturn]] void throwCuda(int status, const char* doing);
}

// Throws Fatal for a sticky error, NoGpu where there is none, and else Error.
inline void checkCuda(cudaError_t status, const char* doing = "a CUDA call")
{
  if (status != cudaSuccess) {
    detail::throwCuda(status, doing);
  }
}

}  // namespace triton_pipeline
