#include <cuda_runtime.h>

#include "kernels.h"

__global__ void copyValues(
    const std::int32_t* from, std::int32_t* to, std::size_t count)
{
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) {
    to[i] = from[i];
  }
}

cudaError_t launchCopy(
    const std::int32_t* from, std::int32_t* to, std::size_t count,
    cudaStream_t stream)
{
  if (count > 0) {  // a launch of no blocks is an error
    copyValues<<<(count + 255) / 256, 256, 0, stream>>>(from, to, count);
  }
  return cudaGetLastError();
}
