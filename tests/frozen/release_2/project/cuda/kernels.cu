// What a kernel and its launch can use. It is compiled, and never run.
#include <triton_pipeline/cuda.h>

namespace tp = triton_pipeline;

__global__ void firstOfEach(
    tp::DeviceView<const float, 2> rows, tp::DeviceView<float, 1> first)
{
  if (threadIdx.x < rows.extent(0)) {
    first[threadIdx.x] = rows.slice(threadIdx.x)(0);
  }
}

void launch(
    tp::DeviceView<const float, 2> rows, tp::DeviceView<float, 1> first,
    cudaStream_t stream)
{
  firstOfEach<<<1, 32, 0, stream>>>(rows, first);
  tp::checkCuda(cudaGetLastError(), "firstOfEach");
}
