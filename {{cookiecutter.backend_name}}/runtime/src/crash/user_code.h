// Which threads are in a pipeline's code, and for which requests, kept where a
// signal handler can read it.
#pragma once

#include <sys/types.h>

#include "services/environment.h"

namespace triton_pipeline::detail {

// Lives on the stack around the user's code, and so marks where its frames end.
class UserCode {
 public:
  UserCode(
      const Environment& ofInstance, const char* inStage,
      RequestGroup* const* forGroups = nullptr,
      std::size_t groupCount = 0) noexcept;
  UserCode(const UserCode&) = delete;
  UserCode& operator=(const UserCode&) = delete;
  ~UserCode();

  // From now on each thread that runs user code gets a spare stack, on which an
  // overflow can be reported. `onExit` is called as such code calls exit().
  static void startTracking(void (*onExit)()) noexcept;

  // Null where the thread is not in user code. Safe in a signal handler.
  static const UserCode* onThread(pid_t thread) noexcept;

  static bool anyRunning() noexcept;

  // Only for a process that is about to end, since the threads go on meanwhile.
  static void forEach(
      void (*visit)(const UserCode&, const void* state),
      const void* state) noexcept;

  // The thread that works for `group`, or 0, and where its user frames end.
  static pid_t threadOf(const RequestGroup& group, const void*& base) noexcept;

  const Environment& environment;
  const char* const stage;
  RequestGroup* const* const groups;
  const std::size_t count;

 private:
  struct Seat;
  struct SeatHolder;
  static std::atomic<Seat*> seats;

  Seat* seat_;
  const UserCode* outer_ = nullptr;
  const RequestGroup* outerGroup_ = nullptr;
};

pid_t thisThread() noexcept;

}  // namespace triton_pipeline::detail
