// Streams. Work is as late as CUDA allows: it runs when something waits for it.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "machine.h"

namespace cuda_double {
namespace {

// Null for a stream that is gone, or that belongs to another device.
const Stream* resolve(Stream* handle)
{
  constexpr std::uintptr_t kLegacy = 1;
  constexpr std::uintptr_t kPerThread = 2;
  thread_local const Stream perThread[kDevices] = {{0, true}, {1, true}};
  const auto number = reinterpret_cast<std::uintptr_t>(handle);
  if (number <= kLegacy) {
    return &machine().gpus[currentDevice()].defaultStream;
  }
  if (number == kPerThread) {
    return &perThread[currentDevice()];
  }
  const bool usable =
      machine().streams.count(handle) != 0 &&
      (handle->device == currentDevice() || handle->ofTheServer);
  return usable ? handle : nullptr;
}

int wrongStream()
{
  return violation(kInvalidHandle, "a stream was used on the wrong device");
}

// Work on the default stream follows the blocking streams' and holds them up.
int drain(const Stream& stream)
{
  Gpu& gpu = machine().gpus[stream.device];
  auto barriers = std::count_if(
      gpu.queue.begin(), gpu.queue.end(),
      [&](const Work& work) { return work.stream == &gpu.defaultStream; });
  for (auto work = gpu.queue.begin(); work != gpu.queue.end();) {
    const bool due =
        work->stream == &stream ||
        (barriers > 0 && stream.blocking && work->stream->blocking);
    barriers -= work->stream == &gpu.defaultStream ? 1 : 0;
    if (due && gpu.sticky == 0) {
      gpu.sticky = work->run();
    }
    work = due ? gpu.queue.erase(work) : std::next(work);
  }
  return gpu.sticky;
}

}  // namespace

int enqueue(
    Stream* handle, std::vector<const void*> touches, std::function<int()> run)
{
  const Stream* stream = resolve(handle);
  if (stream == nullptr) {
    return wrongStream();
  }
  machine().gpus[stream->device].queue.push_back(
      {stream, std::move(touches), std::move(run)});
  return 0;
}

int synchronize(Stream* handle)
{
  const Stream* stream = resolve(handle);
  if (stream != nullptr && stream->capturedBy != std::thread::id()) {
    return kNotWhileCapturing;
  }
  return stream != nullptr ? drain(*stream) : wrongStream();
}

void finishWorkOn(const Allocation& allocation)
{
  std::set<const Stream*> users;
  for (const Gpu& gpu : machine().gpus) {
    for (const Work& work : gpu.queue) {
      for (const void* address : work.touches) {
        if (allocationAt(address) == &allocation) {
          users.insert(work.stream);
        }
      }
    }
  }
  for (const Stream* stream : users) {
    drain(*stream);
  }
}

extern "C" {

int cudaStreamCreateWithFlags(Stream** stream, unsigned flags)
{
  return call("cudaStreamCreate", [&] {
    *stream = &machine().everyStream.emplace_back(
        Stream{currentDevice(), flags == 0});
    machine().streams.insert(*stream);
    journal::note("create_stream gpu%d", currentDevice());
    return 0;
  });
}

int cudaStreamCreate(Stream** stream)
{
  const int status = cudaStreamCreateWithFlags(stream, 0);
  Dl_info caller{};
  if (status == 0 && dladdr(__builtin_return_address(0), &caller) != 0) {
    (*stream)->ofTheServer =
        std::strstr(caller.dli_fname, "libtritonserver") != nullptr;
  }
  return status;
}

int cudaStreamGetFlags(Stream* stream, unsigned* flags)
{
  return call(__func__, [&] {
    const Stream* found = resolve(stream);
    *flags = found != nullptr && !found->blocking ? 1 : 0;
    return 0;
  });
}

int cudaStreamDestroy(Stream* stream)
{
  return call(__func__, [&] {
    const int status = synchronize(stream);
    machine().streams.erase(stream);
    journal::note("destroy_stream gpu%d", stream->device);
    return status;
  });
}

int cudaStreamSynchronize(Stream* stream)
{
  return call(__func__, [&] { return synchronize(stream); });
}

// A capture only makes waiting fail; it records nothing.
int cudaStreamBeginCapture(Stream* stream, int /*mode*/)
{
  return call(__func__, [&] {
    stream->capturedBy = std::this_thread::get_id();
    return 0;
  });
}

int cudaStreamIsCapturing(Stream* stream, int* capturing)
{
  return call(__func__, [&] {
    *capturing = stream->capturedBy != std::thread::id() ? 1 : 0;
    return 0;
  });
}

int cudaStreamEndCapture(Stream* stream, void** graph)
{
  return call(__func__, [&] {
    if (stream->capturedBy != std::this_thread::get_id()) {
      return kCaptureOfAnotherThread;
    }
    stream->capturedBy = {};
    *graph = stream;
    journal::note("make_graph gpu%d", stream->device);
    return 0;
  });
}

int cudaGraphDestroy(Stream* graph)
{
  journal::note("destroy_graph gpu%d", graph->device);
  return 0;
}

int cudaDeviceSynchronize()
{
  return call(__func__, [] {
    const Gpu& gpu = machine().gpus[currentDevice()];
    while (!gpu.queue.empty()) {
      drain(*gpu.queue.front().stream);
    }
    return gpu.sticky;
  });
}

}  // extern "C"
}  // namespace cuda_double
