#include "crash/user_code.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <new>
#include <utility>

namespace triton_pipeline::detail {
namespace {

std::atomic<void (*)()> exitHook{nullptr};

}  // namespace

// One thread's. Seats are reused and never freed, so any thread can read them.
struct UserCode::Seat {
  std::atomic<pid_t> thread{0};
  std::atomic<const UserCode*> code{nullptr};
  std::atomic<const RequestGroup*> firstGroup{nullptr};
  Seat* next = nullptr;
  alignas(64) char spareStack[std::size_t{256} << 10U];
};

std::atomic<UserCode::Seat*> UserCode::seats{nullptr};

struct UserCode::SeatHolder {
  SeatHolder() noexcept : seat(take())
  {
    stack_t stack{};
    // A sanitizer brings its own.
    if (seat != nullptr && sigaltstack(nullptr, &stack) == 0 &&
        stack.ss_flags == SS_DISABLE) {
      stack = {seat->spareStack, 0, sizeof(seat->spareStack)};
      sigaltstack(&stack, nullptr);
    }
  }
  SeatHolder(const SeatHolder&) = delete;
  SeatHolder& operator=(const SeatHolder&) = delete;

  // exit() destroys its thread's thread_local objects before it does anything
  // else.
  ~SeatHolder()
  {
    if (seat == nullptr) {
      return;
    }
    if (seat->code != nullptr) {
      exitHook.load()();
      return;
    }
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) == 0 && stack.ss_sp == seat->spareStack) {
      stack.ss_flags = SS_DISABLE;
      sigaltstack(&stack, nullptr);
    }
    std::exchange(seat, nullptr)->thread = 0;
  }

  static Seat* take() noexcept
  {
    for (Seat* each = seats; each != nullptr; each = each->next) {
      pid_t free = 0;
      if (each->thread.compare_exchange_strong(free, thisThread())) {
        return each;
      }
    }
    void* memory = mmap(
        nullptr, sizeof(Seat), PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
      return nullptr;
    }
    auto* made = new (memory) Seat;
    made->thread = thisThread();
    made->next = seats;
    while (!seats.compare_exchange_weak(made->next, made)) {
    }
    return made;
  }

  Seat* seat;
};

UserCode::UserCode(
    const Environment& ofInstance, const char* inStage,
    RequestGroup* const* forGroups, std::size_t groupCount) noexcept
    : environment(ofInstance),
      stage(inStage),
      groups(forGroups),
      count(groupCount),
      seat_(nullptr)
{
  if (exitHook.load(std::memory_order_relaxed) == nullptr) {
    return;
  }
  static thread_local SeatHolder holder;
  seat_ = holder.seat;
  if (seat_ != nullptr) {
    outer_ = seat_->code.load(std::memory_order_relaxed);
    outerGroup_ = seat_->firstGroup.load(std::memory_order_relaxed);
    seat_->firstGroup.store(
        count > 0 ? groups[0] : nullptr, std::memory_order_release);
    seat_->code.store(this, std::memory_order_release);
  }
}

UserCode::~UserCode()
{
  if (seat_ != nullptr) {
    seat_->code.store(outer_, std::memory_order_release);
    seat_->firstGroup.store(outerGroup_, std::memory_order_release);
  }
}

void UserCode::startTracking(void (*onExit)()) noexcept
{
  exitHook = onExit;
}

const UserCode* UserCode::onThread(pid_t thread) noexcept
{
  for (const Seat* each = seats; each != nullptr; each = each->next) {
    if (each->thread == thread) {
      return each->code;
    }
  }
  return nullptr;
}

bool UserCode::anyRunning() noexcept
{
  const Seat* each = seats;
  while (each != nullptr && each->code == nullptr) {
    each = each->next;
  }
  return each != nullptr;
}

void UserCode::forEach(
    void (*visit)(const UserCode&, const void*), const void* state) noexcept
{
  for (const Seat* each = seats; each != nullptr; each = each->next) {
    if (const UserCode* code = each->code) {
      visit(*code, state);
    }
  }
}

pid_t UserCode::threadOf(const RequestGroup& group, const void*& base) noexcept
{
  for (const Seat* each = seats; each != nullptr; each = each->next) {
    if (each->firstGroup == &group) {
      base = each->code;
      return each->thread;
    }
  }
  return 0;
}

pid_t thisThread() noexcept
{
  return static_cast<pid_t>(syscall(SYS_gettid));
}

}  // namespace triton_pipeline::detail
