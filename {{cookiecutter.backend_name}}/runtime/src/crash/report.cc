#include "crash/report.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include "core/failure.h"
#include "crash/signals.h"
#include "crash/stack.h"
#include "crash/user_code.h"
#include "services/dumper.h"

namespace triton_pipeline::detail {
namespace {

std::atomic<pid_t> reportingProcess{0};  // not a child that user code forks
std::atomic<int> lastWordsFile{-1};      // a worker's
std::atomic<bool> exitAllowed{false};
std::terminate_handler earlierTerminate = nullptr;
std::atomic<pid_t> terminatingThread{0};
FixedText terminateCause;

void say(const Environment* instance, Pieces words) noexcept
{
  FixedText line(
      {"E ",
       instance != nullptr ? std::string_view(instance->model.config().name)
                           : "a pipeline",
       ": "});
  line.add(words);
  // A client chose the request's id.
  for (char* letter = line.data(); *letter != '\0'; ++letter) {
    *letter = static_cast<unsigned char>(*letter) < 0x20U ? '?' : *letter;
  }
  writeAll(STDERR_FILENO, line.view());
  writeAll(STDERR_FILENO, "\n");
}

template <typename Visit>
void forEachRequest(const UserCode& code, Visit visit)
{
  for (std::size_t i = 0; i < code.count; ++i) {
    if (code.groups[i]->isOpen()) {
      for (Exchange* exchange : code.groups[i]->exchanges()) {
        visit(*exchange);
      }
    }
  }
}

void explain(
    const UserCode& code, const FixedText& cause, const char* where) noexcept
{
  FixedText requests;
  forEachRequest(code, [&](const Exchange& exchange) {
    addRequestName(
        requests.add({requests.view().empty() ? ", for " : ", "}), exchange);
  });
  say(&code.environment, {cause.view(), where, code.stage, " on instance ",
                          code.environment.name, requests.view()});
  if (Dumper* dumper = code.environment.model.dumper()) {
    forEachRequest(code, [&](Exchange& exchange) {
      say(&code.environment,
          {dumper->saveInCrash(exchange, cause.c_str()).view()});
    });
  }
}

// False where the death is not ours. Walking a damaged stack can itself end the
// process, so that comes last where it can.
bool report(
    const FixedText& cause, Stack (*takeStack)(const void*),
    bool surelyOurs) noexcept
{
  constexpr unsigned kMostSeconds = 30;
  static std::atomic<pid_t> reporter{0};
  const UserCode* code = UserCode::onThread(thisThread());
  if (getpid() != reportingProcess || (code == nullptr && !surelyOurs &&
                                       !takeStack(nullptr).touchesOurCode())) {
    return false;
  }
  pid_t first = 0;
  while (!reporter.compare_exchange_strong(first, thisThread())) {
    if (std::exchange(first, 0) == thisThread()) {
      return true;  // the report itself has crashed
    }
    pause();
  }
  std::signal(SIGALRM, SIG_DFL);
  alarm(kMostSeconds);
  if (lastWordsFile >= 0) {
    writeAll(lastWordsFile, cause.view());
  }
  if (code != nullptr) {
    explain(*code, cause, " in ");
  } else {
    say(nullptr, {cause.view(), " in a thread of its own"});
    UserCode::forEach(
        [](const UserCode& other, const void* state) {
          explain(
              other, *static_cast<const FixedText*>(state),
              " in another thread, during ");
        },
        &cause);
  }
  takeStack(code).print();
  if (lastWordsFile < 0) {
    say(code != nullptr ? &code->environment : nullptr,
        {"the server ends; with isolation=process, only that request would "
         "fail"});
  }
  return true;
}

void claimSignal(int signal)
{
  FixedText cause({"the pipeline died of "});
  if (signal == SIGABRT && terminatingThread == thisThread()) {
    cause.add({terminateCause.view()});
  } else {
    addSignalName(cause, signal);
  }
  if (report(cause, interruptedStack, lastWordsFile >= 0)) {
    dieOf(signal);
  }
}

// Triton's static destructors would wait for ever, in a server that looks
// ready.
void onExit(int status, void* /*state*/)
{
  // A server exits in order on its main thread. Any other, while a pipeline
  // runs, is likely of a pool in one of its libraries, and would hang the
  // server too.
  const bool ours = lastWordsFile >= 0 ||
                    (thisThread() != getpid() && UserCode::anyRunning());
  if (!exitAllowed && report(
                          FixedText({"the pipeline called exit(", status, ")"}),
                          exitingStack, ours)) {
    std::fflush(stdout);  // Fortran's STOP and its kin say why there
    _exit(kFailureStatus);
  }
}

std::atomic<unsigned> checksSinceLoad{0};
std::atomic<std::uint64_t> nextHandlerCheck{0};

// The last to be registered is the first to run.
void catchExit()
{
  on_exit(onExit, nullptr);
}

void noteTerminate()
{
  pid_t none = 0;
  if (terminatingThread.compare_exchange_strong(none, thisThread())) {
    const std::exception_ptr thrown = std::current_exception();
    terminateCause.add({"std::terminate (SIGABRT)"});
    if (thrown) {
      terminateCause.add(
          {", after the exception: ", Failure(thrown).message()});
    }
  }
  earlierTerminate();
}

}  // namespace

void reportOurCrashes() noexcept
{
  static const bool prepared = [] {
    prepareStacks();
    earlierTerminate = std::get_terminate();
    std::set_terminate(noteTerminate);
    reportingProcess = getpid();
    UserCode::startTracking(catchExit);
    catchExit();
    return true;
  }();
  static_cast<void>(prepared);
  checksSinceLoad = 0;
  nextHandlerCheck = 0;
  claimFatalSignals(claimSignal);
}

void reportAllCrashes(int lastWords) noexcept
{
  lastWordsFile = lastWords;
  reportOurCrashes();
}

void allowExit() noexcept
{
  exitAllowed = true;
}

void keepReporting(std::uint64_t nowInNs) noexcept
{
  if (nowInNs < nextHandlerCheck) {
    return;
  }
  constexpr std::uint64_t kShortestNs = 1'000'000;
  constexpr unsigned kMostDoublings = 10;
  const unsigned checks = std::min(checksSinceLoad.load(), kMostDoublings);
  checksSinceLoad = checks + 1;
  nextHandlerCheck = nowInNs + (kShortestNs << checks);
  if (reportingProcess == 0) {
    return;
  }
  // For the pipeline's own threads; the server has made more statics by now.
  static std::atomic<bool> serving{false};
  if (!serving.exchange(true)) {
    catchExit();
  }
  claimFatalSignals(claimSignal);
}

void addRequestName(FixedText& text, const Exchange& exchange) noexcept
{
  constexpr std::size_t kLongestId = 200;
  std::string_view id;
  attempt([&] { id = exchange.id(); });
  if (id.empty()) {
    text.add({"a request with no id"});
  } else {
    text.add({"request \"", id.substr(0, kLongestId), "\""});
  }
}

void addSignalName(FixedText& text, int signal) noexcept
{
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGSEGV, "SIGSEGV (a bad memory access, or a stack overflow)"},
      {SIGBUS, "SIGBUS (a bad memory access)"},
      {SIGFPE, "SIGFPE (an arithmetic fault, such as a division by zero)"},
      {SIGILL, "SIGILL (an illegal instruction)"},
      {SIGABRT, "SIGABRT (abort, or a failed assertion)"},
      {SIGTRAP, "SIGTRAP (a trap)"},
      {SIGKILL, "SIGKILL (it may have run out of memory)"},
      {SIGTERM, "SIGTERM"}};
  for (const auto& [number, name] : kNames) {
    if (number == signal) {
      text.add({name});
      return;
    }
  }
  text.add({"signal ", signal});
}

}  // namespace triton_pipeline::detail
