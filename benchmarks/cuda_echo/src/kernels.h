// The hand-written backend launches the same kernel.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

cudaError_t launchCopy(
    const std::int32_t* from, std::int32_t* to, std::size_t count,
    cudaStream_t stream);
