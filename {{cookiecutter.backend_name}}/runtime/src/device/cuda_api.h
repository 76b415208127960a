// The CUDA runtime functions that we call, with no need of its headers.
#pragma once

#include <cstddef>

struct CUstream_st;
struct CUgraph_st;

namespace triton_pipeline::detail {

// Each gives a cudaError_t.
struct CudaApi {
  int (*getDeviceCount)(int*);
  int (*getDevice)(int*);
  int (*setDevice)(int);
  int (*streamCreate)(CUstream_st**);
  int (*streamDestroy)(CUstream_st*);
  int (*streamSynchronize)(CUstream_st*);
  int (*streamIsCapturing)(CUstream_st*, int*);
  int (*streamEndCapture)(CUstream_st*, CUgraph_st**);
  int (*graphDestroy)(CUgraph_st*);
  int (*malloc)(void**, std::size_t);
  int (*free)(void*);
  int (*mallocHost)(void**, std::size_t);
  int (*freeHost)(void*);
  int (*memcpyAsync)(void*, const void*, std::size_t, int, CUstream_st*);
  int (*memsetAsync)(void*, int, std::size_t, CUstream_st*);
  int (*getLastError)();
  const char* (*getErrorString)(int);
};

// The build links cuda/linked.cc or cuda/borrowed.cc for these.
bool builtWithCuda() noexcept;
const CudaApi* findCuda() noexcept;  // null where the process has none
void pushProfilerRange(const char* name) noexcept;
void popProfilerRange() noexcept;

}  // namespace triton_pipeline::detail
