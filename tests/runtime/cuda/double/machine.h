// The state of two simulated GPUs. It needs no CUDA header, so that a CPU build
// can be tested where there is no toolkit.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "../journal.h"

namespace cuda_double {

constexpr int kDevices = 2;
constexpr std::size_t kMemory = std::size_t{1} << 32U;
constexpr int kPinned = -1;
constexpr int kPageable = -2;

// Values of cudaError_t.
constexpr int kInvalidValue = 1;
constexpr int kInvalidConfiguration = 9;
constexpr int kInvalidDeviceFunction = 98;
constexpr int kInvalidDevice = 101;
constexpr int kInvalidHandle = 400;
constexpr int kIllegalAddress = 700;
constexpr int kNotWhileCapturing = 900;
constexpr int kCaptureOfAnotherThread = 908;

struct Allocation {
  char* data;
  std::size_t size;
  int place;  // a device, or kPinned
  int file;   // lets another process map it
};

struct Stream {
  int device;
  bool blocking;  // ordered with the default stream
  // CUDA allows copies and waits on another device's stream, and the server's
  // ensembles count on that. From anybody else the double refuses them.
  bool ofTheServer = false;
  std::thread::id capturedBy{};  // while it captures a graph
};

// Runs only when something waits for it, and gives a sticky error or 0.
struct Work {
  const Stream* stream;
  std::vector<const void*> touches;
  std::function<int()> run;
};

struct Gpu {
  Stream defaultStream;
  std::list<Work> queue;
  int sticky = 0;
  bool hasContext = false;
};

struct Machine {
  std::recursive_mutex mutex;
  Gpu gpus[kDevices] = {{{0, true}, {}}, {{1, true}, {}}};
  std::map<const void*, Allocation> allocations;
  std::list<Stream> everyStream;  // so that no later one gets the same address
  std::set<const Stream*> streams;
};

Machine& machine();
int& currentDevice();
int& lastError();

// As CUDA does for any call that selects or uses a GPU.
void makeContext(int device);

// Notes a mistake of the caller's, which fails the test, and returns `status`.
int violation(int status, const std::string& what);

const Allocation* allocationAt(const void* address);
int placeOf(const void* address);

// Lets this process touch GPU memory, which otherwise faults.
void expose(const Allocation* allocation, bool exposed);

int enqueue(
    Stream* handle, std::vector<const void*> touches, std::function<int()> run);
int synchronize(Stream* handle);
void finishWorkOn(const Allocation& allocation);

// What every runtime call does around its own part.
template <typename Body>
int call(const char* name, Body body)
{
  const std::lock_guard lock(machine().mutex);
  makeContext(currentDevice());
  int status = machine().gpus[currentDevice()].sticky;
  status = status != 0 ? status : journal::takeFailure(name);
  status = status != 0 ? status : body();
  if (status != 0) {
    lastError() = status;
  }
  return status;
}

}  // namespace cuda_double
