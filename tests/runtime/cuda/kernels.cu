#include "kernels.h"

namespace {

constexpr unsigned kThreads = 128;

__global__ void affine(InputRows x, OutputRows y)
{
  const std::size_t row = blockIdx.y;
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < y.extent(1)) {
    y(row, i) += 2 * x(row, i) + 1;
  }
}

__global__ void store(int* address)
{
  *address = 1;
}

}  // namespace

void launchAffine(InputRows x, OutputRows y, cudaStream_t stream)
{
  if (!y.empty()) {
    const dim3 blocks((y.extent(1) - 1) / kThreads + 1, y.extent(0));
    affine<<<blocks, kThreads, 0, stream>>>(x, y);
    tp::checkCuda(cudaGetLastError(), "launching affine");
  }
}

void launchIllegalAccess(cudaStream_t stream)
{
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a wild address is the point
  store<<<1, 1, 0, stream>>>(reinterpret_cast<int*>(sizeof(int)));
}

void launchTooManyThreads(cudaStream_t stream)
{
  store<<<1, 4096, 0, stream>>>(nullptr);
}
