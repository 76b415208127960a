#include "core/device.h"

#include <cstring>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

// cudaMemcpyDefault: CUDA tells the kinds of memory, and the GPUs, by address.
constexpr int kAnyDirection = 4;

// The cudaError_t values after which a context fails every call: ECC and NVLink
// faults, a kernel's illegal access, timeout, assert or other trap.
bool isSticky(int status)
{
  return status == 214 || status == 220 || status == 700 || status == 702 ||
         status == 709 || status == 710 || (status >= 714 && status <= 719);
}

// A stub library, a driver that is missing or too old, no device.
bool meansNoGpu(int status)
{
  return status == 34 || status == 35 || status == 100;
}

std::string describeStatus(int status, const char* doing)
{
  return concat(
      {doing, " failed: ", cuda().getErrorString(status), " (CUDA error ",
       status, ")"});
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
  throw Error(message);
}

DeviceVisit::DeviceVisit(int device)
{
  int current = kHost;
  checkStatus(cuda().getDevice(&current), "finding the current GPU");
  if (current != device) {
    checkStatus(cuda().setDevice(device), "selecting a GPU");
    before_ = current;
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
  const auto start = [&] {
    checkStatus(
        cuda().memcpyAsync(
            to.data, from.data, from.size, kAnyDirection, stream_),
        "copying a tensor");
  };
  if (isGpu()) {
    start();
  } else {
    const DeviceVisit visit((to.place.onGpu() ? to : from).place.device);
    start();
    checkStatus(cuda().streamSynchronize(nullptr), "copying a tensor");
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
    // Whatever its number, an error that an idle stream repeats is sticky.
    if (cuda().streamSynchronize(stream_) != 0) {
      throw Fatal(describeStatus(status, doing));
    }
    throwCuda(status, doing);
  }
}

void Device::finishWork() const
{
  if (isGpu()) {
    const int launch = cuda().getLastError();
    wait();
    checkStatus(launch, "a kernel launch or an unchecked CUDA call");
  }
}

}  // namespace triton_pipeline::detail
