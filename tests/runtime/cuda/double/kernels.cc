// What nvcc's code calls to register and launch kernels. A launch runs the twin
// of that name, from the libraries that CUDA_DOUBLE_TWINS lists.
#include <cxxabi.h>
#include <dlfcn.h>

#include <memory>
#include <sstream>

#include "launch.h"
#include "machine.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
namespace cuda_double {
namespace {

struct Configuration {
  Dim grid;
  Dim block;
  std::size_t sharedBytes;
  Stream* stream;
};
thread_local Configuration pushed;

struct Kernels {
  std::map<const void*, std::string> names;
  std::map<std::string, Twin> twins;
};

Kernels& kernels()
{
  static auto* const only = new Kernels();
  return *only;
}

std::string nameBefore(const std::string& text, std::size_t end)
{
  const std::string start = text.substr(0, end);
  return start.substr(start.find_last_of(": ") + 1);
}

std::string plainName(const char* mangled)
{
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr), std::free);
  const std::string text = demangled ? demangled.get() : mangled;
  const std::size_t anonymous = text.find("namespace)");
  return nameBefore(
      text, text.find('(', anonymous == std::string::npos ? 0 : anonymous));
}

bool loadTwins()
{
  const char* listed = std::getenv("CUDA_DOUBLE_TWINS");
  std::istringstream paths(listed != nullptr ? listed : "");
  for (std::string path; std::getline(paths, path, ':');) {
    // Lazily, because a twin's host code is never called and is not linked.
    if (dlopen(path.c_str(), RTLD_LAZY) == nullptr) {
      violation(0, dlerror());
    }
  }
  return true;
}

// Only the device's own memory is exposed, and no pageable memory will do.
int runOn(int device, const Launch& launch)
{
  for (const void* address : launch.touches) {
    if (placeOf(address) != device && placeOf(address) != kPinned) {
      journal::note("illegal_address gpu%d", device);
      return kIllegalAddress;
    }
  }
  for (const auto& [address, allocation] : machine().allocations) {
    expose(&allocation, allocation.place == device);
  }
  launch.run();
  for (const auto& [address, allocation] : machine().allocations) {
    expose(&allocation, false);
  }
  return journal::takeFailure("kernel");
}

bool isLaunchable(Dim grid, Dim block)
{
  constexpr std::size_t kMostThreads = 1024;
  constexpr unsigned kMostRows = 65535;
  const std::size_t threads = std::size_t{block.x} * block.y * block.z;
  return threads > 0 && threads <= kMostThreads && grid.x > 0 && grid.y > 0 &&
         grid.z > 0 && grid.y <= kMostRows && grid.z <= kMostRows;
}

}  // namespace

extern "C" {

bool cudaDoubleEnlist(const char* signature, Twin twin)
{
  const std::string text = signature;
  kernels().twins[nameBefore(text, text.rfind(']'))] = twin;
  return true;
}

void** __cudaRegisterFatBinary(void* /*binary*/)
{
  static void* handle = nullptr;
  return &handle;
}

void __cudaRegisterFatBinaryEnd(void** /*handle*/) {}
void __cudaUnregisterFatBinary(void** /*handle*/) {}
void __cudaRegisterVar(void** /*handle*/) {}

void __cudaRegisterFunction(
    void** /*handle*/, const char* stub, char* /*function*/, const char* name)
{
  const std::lock_guard lock(machine().mutex);
  kernels().names[stub] = plainName(name);
}

unsigned __cudaPushCallConfiguration(
    Dim grid, Dim block, std::size_t sharedBytes, Stream* stream)
{
  pushed = {grid, block, sharedBytes, stream};
  return 0;
}

int __cudaPopCallConfiguration(
    Dim* grid, Dim* block, std::size_t* sharedBytes, Stream** stream)
{
  *grid = pushed.grid;
  *block = pushed.block;
  *sharedBytes = pushed.sharedBytes;
  *stream = pushed.stream;
  return 0;
}

int cudaLaunchKernel(
    const void* stub, Dim grid, Dim block, void** arguments,
    std::size_t /*sharedBytes*/, Stream* stream)
{
  [[maybe_unused]] static const bool loaded = loadTwins();
  return call(__func__, [&] {
    const std::string& name = kernels().names[stub];
    const Twin twin = kernels().twins[name];
    if (twin == nullptr) {
      return violation(kInvalidDeviceFunction, "no twin of kernel " + name);
    }
    if (!isLaunchable(grid, block)) {
      return kInvalidConfiguration;
    }
    const Launch launch = twin(grid, block, arguments);
    const int device = currentDevice();
    journal::note("launch gpu%d %s", device, name.c_str());
    return enqueue(
        stream, launch.touches, [=] { return runOn(device, launch); });
  });
}

// From CUDA 13 on, nvcc launches through these two.
int __cudaGetKernel(const void** kernel, const void* stub)
{
  *kernel = stub;
  return 0;
}

int __cudaLaunchKernel(
    const void* kernel, Dim grid, Dim block, void** arguments,
    std::size_t sharedBytes, Stream* stream)
{
  return cudaLaunchKernel(kernel, grid, block, arguments, sharedBytes, stream);
}

}  // extern "C"
}  // namespace cuda_double
// NOLINTEND(bugprone-reserved-identifier)
