// Preloaded into the server, it counts the allocations that the backend makes
// itself: those whose nearest caller outside the C and C++ libraries is in it.
#include <dlfcn.h>
#include <execinfo.h>

#include <atomic>
#include <cstddef>
#include <cstring>

// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* old, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

std::atomic<long> allocations{0};

// Unwinding is slow, so only threads that have run a pipeline are watched.
[[gnu::tls_model("initial-exec")]] thread_local bool watched = false;

void note()
{
  if (!watched) {
    return;
  }
  watched = false;  // unwinding may allocate
  void* callers[16];
  const int count = backtrace(callers, 16);
  for (int i = 0; i < count; ++i) {
    Dl_info caller{};
    const char* file = dladdr(callers[i], &caller) != 0 ? caller.dli_fname : "";
    if (std::strstr(file, "heap_counter") == nullptr &&
        std::strstr(file, "libstdc++") == nullptr &&
        std::strstr(file, "libc.so") == nullptr) {
      allocations += std::strstr(file, "libtriton_heap") != nullptr ? 1 : 0;
      break;
    }
  }
  watched = true;
}

}  // namespace

extern "C" {

long backendAllocations()
{
  watched = true;
  return allocations;
}

void* malloc(std::size_t size)
{
  note();
  return __libc_malloc(size);
}

void* calloc(std::size_t count, std::size_t size)
{
  note();
  return __libc_calloc(count, size);
}

void* realloc(void* old, std::size_t size)
{
  note();
  return __libc_realloc(old, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size)
{
  note();
  return __libc_memalign(alignment, size);
}

}  // extern "C"
