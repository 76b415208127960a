// Taking and printing a stack, with only what is safe in a signal handler.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace triton_pipeline::detail {

struct Stack {
  static constexpr std::size_t kMostFrames = 32;

  // Whether a frame is in the library or program that holds this runtime.
  bool touchesOurCode() const noexcept;

  // On standard error, by function and line where addr2line is installed.
  void print() const noexcept;

  std::uintptr_t frames[kMostFrames] = {};
  std::size_t count = 0;
  bool oursBeyond = false;  // among those that there was no room for
};

// Call it once before a handler takes a stack.
void prepareStacks() noexcept;

// This thread's, from the instruction that a signal interrupted, and up to the
// frame that holds `base`, if that is not null.
Stack interruptedStack(const void* base) noexcept;

// The same, from the caller of exit().
Stack exitingStack(const void* base) noexcept;

// Of another thread, which it interrupts. Not for a signal handler.
Stack stackOfThread(pid_t thread, const void* base) noexcept;

}  // namespace triton_pipeline::detail
