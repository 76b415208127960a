#pragma once

#include <triton_pipeline/cuda.h>

namespace tp = triton_pipeline;

using InputRows = tp::View<const int, 2>;
using OutputRows = tp::View<int, 2>;

// y += 2 x + 1, so that an output that was not zeroed shows.
void launchAffine(InputRows x, OutputRows y, cudaStream_t stream);

// Neither checks the launch, which is left to the runtime.
void launchIllegalAccess(cudaStream_t stream);
void launchTooManyThreads(cudaStream_t stream);
