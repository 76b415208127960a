// Where an instance runs: the host, or one GPU with a stream of its own.
#pragma once

#include "device/cuda_api.h"
#include "device/memory.h"

namespace triton_pipeline::detail {

// Throws NoGpu where the process has no CUDA runtime.
const CudaApi& cuda();

[[noreturn]] void throwCuda(int status, const char* doing);

inline void checkStatus(int status, const char* doing)
{
  if (status != 0) {
    throwCuda(status, doing);
  }
}

// Makes a GPU current for a while, in a thread that is not ours to change.
class DeviceVisit {
 public:
  explicit DeviceVisit(int device);
  DeviceVisit(const DeviceVisit&) = delete;
  DeviceVisit& operator=(const DeviceVisit&) = delete;
  ~DeviceVisit();

 private:
  int before_ = kHost;
};

class Device {
 public:
  explicit Device(int id);
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  int id() const noexcept { return id_; }
  bool isGpu() const noexcept { return id_ != kHost; }
  CUstream_st* stream() const noexcept { return stream_; }

  void makeCurrent() const;

  // Between any two kinds of memory. On a GPU instance, one that involves GPU
  // memory is complete only after wait().
  void copy(const Memory& to, const Memory& from) const;
  void zero(const Memory& memory) const;
  void wait() const;

  // CUDA keeps a thread's last error until somebody asks. These throw it, or
  // drop it where it is not the pipeline's.
  void checkLaunches() const;
  void forgetError() const noexcept;

  // Ends a graph capture that the calling thread left open on the stream, which
  // would fail all later work. True where there was one.
  bool endCapture() const noexcept;
  void requireNoCapture() const;  // the same, and throws where there was one

  // Waits for the pipeline's work, and throws for a kernel that did not launch.
  void finishWork() const;

 private:
  int id_;
  CUstream_st* stream_ = nullptr;
};

}  // namespace triton_pipeline::detail
