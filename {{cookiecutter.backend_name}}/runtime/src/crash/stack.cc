#include "crash/stack.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <link.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "core/files.h"
#include "crash/user_code.h"

// The linker's names for the two ends of the object that it is making.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _etext[];

namespace triton_pipeline::detail {
namespace {

char addr2line[4096];  // empty where there is none
std::uintptr_t exitFunction = 0;

bool isOurs(std::uintptr_t address) noexcept
{
  return address >= reinterpret_cast<std::uintptr_t>(__ehdr_start) &&
         address < reinterpret_cast<std::uintptr_t>(_etext);
}

struct Walk {
  Stack stack;
  std::uintptr_t base;
  bool fromExit;
  bool begun = false;
  std::size_t steps = 0;
};

_Unwind_Reason_Code visitFrame(_Unwind_Context* frame, void* state)
{
  constexpr std::size_t kMostSteps = 1000;
  auto& walk = *static_cast<Walk*>(state);
  int interrupted = 0;
  // A return address belongs to the line after the call.
  const std::uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
  const std::uintptr_t inCall = address - (interrupted != 0 ? 0 : 1);
  if (!walk.begun) {
    walk.begun = walk.fromExit ? _Unwind_GetRegionStart(frame) == exitFunction
                               : interrupted != 0;
    if (!walk.begun || walk.fromExit) {
      return _URC_NO_REASON;
    }
  }
  Stack& stack = walk.stack;
  if (walk.base != 0 && stack.count > 0 && _Unwind_GetCFA(frame) > walk.base) {
    stack.count -= stack.count > 1 ? 1 : 0;  // the last one holds the base
    return _URC_END_OF_STACK;
  }
  if (stack.count < Stack::kMostFrames && address != 0) {
    stack.frames[stack.count++] = inCall;
  } else {
    stack.oursBeyond = stack.oursBeyond || isOurs(inCall);
  }
  return ++walk.steps < kMostSteps ? _URC_NO_REASON : _URC_END_OF_STACK;
}

Stack takeStack(const void* base, bool fromExit) noexcept
{
  Walk walk{{}, reinterpret_cast<std::uintptr_t>(base), fromExit};
  _Unwind_Backtrace(visitFrame, &walk);
  return walk.stack;
}

// A library or program, where it lies in memory.
struct Module {
  FixedText path;
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
};

// A line is "start-end flags offset device inode path".
void readMapping(std::string_view line, Module& module) noexcept
{
  const char* first = line.data();
  const char* last = first + line.size();
  std::uintptr_t start = 0;
  const char* dash = std::from_chars(first, last, start, 16).ptr;
  std::from_chars(std::min(dash + 1, last), last, module.end, 16);
  const std::string_view path =
      line.substr(std::min(line.find('/'), line.size()));
  if (path != module.path.view()) {
    module.path = FixedText({path});
    module.start = start;
  }
}

// Asking the loader would take its lock.
Module moduleAt(std::uintptr_t address) noexcept
{
  Module module;
  FixedText line;
  char block[1024];
  const int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  ssize_t size = 0;
  while (module.end <= address &&
         (size = read(maps, block, sizeof(block))) > 0) {
    std::string_view rest(block, static_cast<std::size_t>(size));
    for (std::size_t end = rest.find('\n');
         end != std::string_view::npos && module.end <= address;
         end = rest.find('\n')) {
      readMapping(line.add({rest.substr(0, end)}).view(), module);
      line = FixedText();
      rest.remove_prefix(end + 1);
    }
    line.add({rest});
  }
  close(maps);
  if (address < module.start || address >= module.end) {
    module = Module();
  }
  return module;
}

// Addresses in a program that is not position-independent are absolute.
std::uintptr_t loadBias(const Module& module) noexcept
{
  ElfW(Ehdr) header{};
  const int file = open(module.path.c_str(), O_RDONLY | O_CLOEXEC);
  const bool fixed =
      read(file, &header, sizeof(header)) > 0 && header.e_type == ET_EXEC;
  close(file);
  return fixed ? 0 : module.start;
}

// vfork, since fork would run every library's handlers.
bool runToItsEnd(char* const* words) noexcept
{
  constexpr unsigned kMostSeconds = 10;
  char* const noVariables[] = {nullptr};
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) {
    // NOLINTBEGIN(clang-analyzer-unix.Vfork): system calls only
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(kMostSeconds);
    execve(words[0], words, environ != nullptr ? environ : noVariables);
    _exit(1);
    // NOLINTEND(clang-analyzer-unix.Vfork)
  }
  int status = 1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

void printFrames(
    Module& module, const std::uintptr_t* frames, std::size_t count) noexcept
{
  const std::uintptr_t bias = loadBias(module);
  char options[] = "-Cfipse";
  char offsets[Stack::kMostFrames][24] = {};
  char* words[Stack::kMostFrames + 4] = {
      addr2line, options, module.path.data()};
  FixedText heading(
      {"in ", module.path.view().empty() ? "no file" : module.path.view(),
       " at"});
  for (std::size_t i = 0; i < count; ++i) {
    std::to_chars(
        offsets[i], offsets[i] + sizeof(offsets[i]) - 1, frames[i] - bias, 16);
    words[3 + i] = offsets[i];
    heading.add({" 0x", offsets[i]});
  }
  writeAll(STDERR_FILENO, heading.add({":\n"}).view());
  // Nobody needs the C library's lines, and its debug file takes long to read.
  const bool system =
      module.path.view().find("/libc.so") != std::string_view::npos;
  if (addr2line[0] != '\0' && !system &&
      access(module.path.c_str(), R_OK) == 0) {
    runToItsEnd(words);
  }
}

struct Snapshot {
  std::atomic<pid_t> thread{0};
  const void* base = nullptr;
  Stack stack;
  std::atomic<bool> taken{false};
} snapshot;

void takeSnapshot(int /*signal*/)
{
  const int saved = errno;
  pid_t own = thisThread();
  if (snapshot.thread.compare_exchange_strong(own, 0)) {
    snapshot.stack = takeStack(snapshot.base, false);
    snapshot.taken = true;
  }
  errno = saved;
}

}  // namespace

bool Stack::touchesOurCode() const noexcept
{
  return oursBeyond || std::any_of(frames, frames + count, isOurs);
}

void Stack::print() const noexcept
{
  for (std::size_t first = 0, next = 0; first < count; first = next) {
    Module module = moduleAt(frames[first]);
    for (next = first + 1; next < count && frames[next] >= module.start &&
                           frames[next] < module.end;) {
      ++next;
    }
    printFrames(module, frames + first, next - first);
  }
  if (addr2line[0] == '\0') {
    writeAll(
        STDERR_FILENO,
        "for functions and lines, install binutils, or run: addr2line -Cfipe "
        "FILE ADDRESSES\n");
  }
}

void prepareStacks() noexcept
{
  exitFunction = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_NEXT, "exit"));
  takeStack(nullptr, false);  // the unwinder sets itself up at its first use
  const char* variable = std::getenv("PATH");
  const FixedText folders({variable != nullptr ? variable : "", ":/usr/bin:"});
  for (std::string_view rest = folders.view();
       rest.find(':') != std::string_view::npos;) {
    const FixedText path({rest.substr(0, rest.find(':')), "/addr2line"});
    rest.remove_prefix(rest.find(':') + 1);
    if (path.view()[0] == '/' && access(path.c_str(), X_OK) == 0) {
      path.view().copy(addr2line, sizeof(addr2line) - 1);
      return;
    }
  }
}

Stack interruptedStack(const void* base) noexcept
{
  return takeStack(base, false);
}

Stack exitingStack(const void* base) noexcept
{
  return takeStack(base, true);
}

// SIGURG, because it does nothing if it arrives after the handler has gone.
Stack stackOfThread(pid_t thread, const void* base) noexcept
{
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  struct sigaction ours{};
  struct sigaction before{};
  ours.sa_handler = takeSnapshot;
  ours.sa_flags = SA_RESTART;
  snapshot.base = base;
  snapshot.taken = false;
  snapshot.thread = thread;
  sigaction(SIGURG, &ours, &before);
  syscall(SYS_tgkill, getpid(), thread, SIGURG);
  for (int waited = 0; waited < 1000 && !snapshot.taken; ++waited) {
    usleep(1000);
  }
  snapshot.thread = 0;
  sigaction(SIGURG, &before, nullptr);
  return snapshot.taken ? snapshot.stack : Stack();
}

}  // namespace triton_pipeline::detail
