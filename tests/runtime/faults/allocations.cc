// The interposed runtime's own operator new and pthread_create. The array and
// nothrow forms in libstdc++ end up here too.
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <new>

#include "board.h"

void* operator new(std::size_t size, std::align_val_t alignment)
{
  void* memory = nullptr;
  if (allocationFails() || posix_memalign(
                               &memory, static_cast<std::size_t>(alignment),
                               std::max<std::size_t>(size, 1)) != 0) {
    throw std::bad_alloc();
  }
  ++board().allocations;
  return memory;
}

void* operator new(std::size_t size)
{
  return operator new(size, std::align_val_t{alignof(std::max_align_t)});
}

void operator delete(void* memory) noexcept
{
  if (memory != nullptr) {
    --board().allocations;
    std::free(memory);
  }
}

void operator delete(void* memory, std::size_t /*size*/) noexcept
{
  operator delete(memory);
}

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept
{
  operator delete(memory);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
extern "C" decltype(pthread_create) __real_pthread_create;

extern "C" int __wrap_pthread_create(
    pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
    void* argument)
{
  return allocationFails()
             ? EAGAIN
             : __real_pthread_create(thread, attributes, run, argument);
}
// NOLINTEND(bugprone-reserved-identifier)
