#include "crash/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>

#include "core/commons.h"
#include "crash/user_code.h"

namespace triton_pipeline::detail {
namespace {

constexpr int kFatalSignals[] = {SIGSEGV, SIGBUS,  SIGFPE,
                                 SIGILL,  SIGABRT, SIGTRAP};
constexpr std::size_t kMostDisplaced = 8;

std::atomic<SignalClaim> claims[256];

// The handlers that ours took the place of, oldest first.
struct Displaced {
  struct sigaction actions[kMostDisplaced];
  std::atomic<std::size_t> count;
  // One of them may pass the signal back to us, as the handler before it.
  std::atomic<pid_t> passing;
  std::atomic<std::size_t> depth;
} displaced[NSIG];

void passOn(int signal, siginfo_t* info, void* context)
{
  Displaced& others = displaced[signal];
  const bool again = others.passing.exchange(thisThread()) == thisThread();
  const std::size_t depth = others.depth = again ? others.depth + 1 : 0;
  if (depth >= others.count) {
    dieOf(signal);
  }
  const struct sigaction& action = others.actions[others.count - 1 - depth];
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
    dieOf(signal);
  }
  const auto has = [&action](unsigned flag) {
    return (static_cast<unsigned>(action.sa_flags) & flag) != 0;
  };
  if (has(SA_RESETHAND)) {
    std::signal(signal, SIG_DFL);
  }
  if (has(SA_SIGINFO)) {
    action.sa_sigaction(signal, info, context);
  } else {
    action.sa_handler(signal);
  }
  others.passing = 0;
}

void onFatalSignal(int signal, siginfo_t* info, void* context)
{
  for (const std::atomic<SignalClaim>& each : claims) {
    if (const SignalClaim claim = each) {
      claim(signal);
    }
  }
  passOn(signal, info, context);
}

void install(int signal)
{
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  if (action.sa_sigaction == onFatalSignal) {
    return;
  }
  Displaced& others = displaced[signal];
  const std::size_t count = others.count;
  const bool known =
      count > 0 && others.actions[count - 1].sa_handler == action.sa_handler;
  const std::size_t index =
      known || count == kMostDisplaced ? count - 1 : count;
  others.actions[index] = action;
  others.count = index + 1;
  action = {};
  action.sa_sigaction = onFatalSignal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &action, nullptr);
}

void addClaim(SignalClaim claim)
{
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (std::atomic<SignalClaim>& each : claims) {
    if (each == nullptr || each == claim) {
      each = claim;
      break;
    }
  }
  for (const int signal : kFatalSignals) {
    install(signal);
  }
}

struct SignalTable {
  void (*addClaim)(SignalClaim);
};

}  // namespace

void claimFatalSignals(SignalClaim claim) noexcept
{
  static constexpr SignalTable kOwn{addClaim};
  static const SignalTable& table = common("signals 1", kOwn);
  table.addClaim(claim);
}

void dieOf(int signal) noexcept
{
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(128 + signal);  // a container's first process ignores its own signals
}

}  // namespace triton_pipeline::detail
