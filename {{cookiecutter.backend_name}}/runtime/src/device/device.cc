#include "device/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

// cudaMemcpyDefault: CUDA tells the kinds of memory, and the GPUs, by address.
constexpr int kAnyDirection = 4;

// cudaStreamPerThread. Unlike the default stream, it neither waits for the GPU
// instances' streams nor holds them up.
CUstream_st* threadsStream()
{
  // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA defines it as this number
  return reinterpret_cast<CUstream_st*>(2);
}

bool isAmong(int status, std::initializer_list<int> statuses)
{
  return std::find(statuses.begin(), statuses.end(), status) != statuses.end();
}

// The cudaError_t values after which a context fails every call: faults of the
// hardware, a kernel's illegal access, timeout, assert or other trap, and the
// loss of the context or of its MPS server.
bool isSticky(int status)
{
  return isAmong(
      status, {214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719,
               721, 810, 911});
}

// These last while some thread captures a graph, as ONNX Runtime does.
bool isOfACapture(int status)
{
  return status >= 900 && status <= 908;
}

// A stub library, no device, a driver that is missing, too old or mismatched.
bool meansNoGpu(int status)
{
  return isAmong(status, {34, 35, 100, 803, 804});
}

const char* adviceFor(int status)
{
  if (isOfACapture(status)) {
    return "; a CUDA graph is being captured, perhaps by another model, so "
           "send the request again";
  }
  // A GPU in exclusive-process mode, or an MPS server that takes no more
  // clients.
  if (isAmong(status, {46, 805, 807, 808, 809})) {
    return "; the GPU admits no other process (see its compute mode in "
           "nvidia-smi -q, or the MPS server's log), and each worker is one; "
           "allow more, or build with -DTRITON_PIPELINE_ISOLATION=none";
  }
  // No code for this GPU, or PTX that the driver will not compile for it.
  return isAmong(status, {209, 221, 222, 223})
             ? "; build for this GPU, as in -DCMAKE_CUDA_ARCHITECTURES=90 "
               "(nvidia-smi --query-gpu=compute_cap --format=csv gives the "
               "number)"
             : "";
}

// Only the driver can tell without making one.
bool hasContext(int device) noexcept
{
  using GetState = int (*)(int, unsigned*, int*);
  static const auto getState = reinterpret_cast<GetState>(dlsym(
      dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD),
      "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  return getState == nullptr || getState(device, &flags, &active) != 0 ||
         active != 0;
}

std::string describeStatus(int status, const char* doing)
{
  return concat(
      {doing, " failed: ", cuda().getErrorString(status), " (CUDA error ",
       status, ")", adviceFor(status)});
}

}  // namespace

const CudaApi& cuda()
{
  const CudaApi* api = findCuda();
  if (api == nullptr) {
    throw NoGpu(
        "this needs a GPU, but the pipeline was built without CUDA and the "
        "process has no CUDA runtime");
  }
  return *api;
}

void throwCuda(int status, const char* doing)
{
  cuda().getLastError();  // or the next request would be blamed
  const std::string message = describeStatus(status, doing);
  if (isSticky(status)) {
    throw Fatal(message);
  }
  if (meansNoGpu(status)) {
    throw NoGpu(message);
  }
  if (isOfACapture(status)) {
    raise(ErrorCode::Unavailable, {message});
  }
  throw Error(message);
}

DeviceVisit::DeviceVisit(int device)
{
  int current = kHost;
  checkStatus(cuda().getDevice(&current), "finding the current GPU");
  if (current != device) {
    checkStatus(cuda().setDevice(device), "selecting a GPU");
    // A new thread starts on GPU 0, and going back would make a context there.
    before_ = hasContext(current) ? current : kHost;
  }
}

DeviceVisit::~DeviceVisit()
{
  if (before_ != kHost) {
    findCuda()->setDevice(before_);
  }
}

Device::Device(int id) : id_(id)
{
  if (isGpu()) {
    makeCurrent();
    checkStatus(cuda().streamCreate(&stream_), "creating a stream");
    forgetError();  // the loading thread has run other backends
  }
}

Device::~Device()
{
  if (isGpu()) {
    const CudaApi& api = *findCuda();
    api.setDevice(id_);
    api.streamSynchronize(stream_);
    api.streamDestroy(stream_);
  }
}

void Device::makeCurrent() const
{
  if (isGpu()) {
    checkStatus(cuda().setDevice(id_), "selecting the instance's GPU");
  }
}

void Device::copy(const Memory& to, const Memory& from) const
{
  if (from.size == 0) {
    return;
  }
  if (!to.place.onGpu() && !from.place.onGpu()) {
    std::memcpy(to.data, from.data, from.size);
    return;
  }
  const char* doing = "copying a tensor";
  const auto start = [&](CUstream_st* stream) {
    checkStatus(
        cuda().memcpyAsync(
            to.data, from.data, from.size, kAnyDirection, stream),
        doing);
  };
  if (isGpu()) {
    start(stream_);
  } else {
    const DeviceVisit visit((to.place.onGpu() ? to : from).place.device);
    start(threadsStream());
    checkStatus(cuda().streamSynchronize(threadsStream()), doing);
  }
}

void Device::zero(const Memory& memory) const
{
  if (memory.size == 0) {
    return;
  }
  if (memory.place.onGpu()) {
    checkStatus(
        cuda().memsetAsync(memory.data, 0, memory.size, stream_),
        "zeroing an output");
  } else {
    std::memset(memory.data, 0, memory.size);
  }
}

void Device::wait() const
{
  if (!isGpu()) {
    return;
  }
  const char* doing = "work on the instance's stream";
  const int status = cuda().streamSynchronize(stream_);
  if (status != 0) {
    // The request's memory may be in use until a wait succeeds, and a capture
    // is soon over.
    constexpr int kMostTries = 1000;
    int again = cuda().streamSynchronize(stream_);
    for (int tries = 0; isOfACapture(again) && tries < kMostTries; ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      again = cuda().streamSynchronize(stream_);
    }
    // Any other error that an idle stream repeats is sticky.
    if (again != 0 && !isOfACapture(again)) {
      throw Fatal(describeStatus(again, doing));
    }
    throwCuda(status, doing);
  }
}

bool Device::endCapture() const noexcept
{
  int capturing = 0;
  if (!isGpu() || findCuda()->streamIsCapturing(stream_, &capturing) != 0 ||
      capturing == 0) {
    return false;
  }
  constexpr int kOfAnotherThread = 908;
  CUgraph_st* graph = nullptr;
  const int status = findCuda()->streamEndCapture(stream_, &graph);
  if (graph != nullptr) {
    findCuda()->graphDestroy(graph);
  }
  forgetError();
  return status != kOfAnotherThread;
}

void Device::requireNoCapture() const
{
  if (endCapture()) {
    raise(
        {"the pipeline returned while its stream was capturing a CUDA graph; "
         "call cudaStreamEndCapture first"});
  }
}

void Device::checkLaunches() const
{
  if (isGpu()) {
    checkStatus(
        cuda().getLastError(), "a kernel launch or an unchecked CUDA call");
  }
}

void Device::finishWork() const
{
  wait();
  checkLaunches();
}

void Device::forgetError() const noexcept
{
  if (isGpu()) {
    findCuda()->getLastError();
  }
}

}  // namespace triton_pipeline::detail
