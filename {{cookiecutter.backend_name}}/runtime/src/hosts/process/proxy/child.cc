#include "hosts/process/proxy/child.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "core/failure.h"
#include "core/files.h"
#include "crash/report.h"

namespace triton_pipeline::detail {
namespace {

constexpr int kCouldNotRun = 126;
constexpr int kLoaderFailed = 127;
using WorkerFiles = std::array<int, kFirstUnusedFile - kWorkSocket>;

// Gives our end, and leaves the worker's in `theirs`.
Descriptor connectTo(Descriptor& theirs)
{
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    raiseFileError("make", "a worker's socket");
  }
  theirs = Descriptor(ends[1]);
  return Descriptor(ends[0]);
}

Descriptor withTimeout(Descriptor socket, int option, std::time_t seconds)
{
  const timeval limit{seconds, 0};
  setsockopt(socket.number(), SOL_SOCKET, option, &limit, sizeof(limit));
  return socket;
}

// After vfork, so with system calls only.
[[noreturn]] void becomeWorker(
    WorkerFiles files, pid_t server, char* const* words, int mostFiles) noexcept
{
  constexpr long kCloseRange = 436;  // the same on every architecture
  // In a group of its own, Ctrl-C reaches only the server, which ends us in
  // order.
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != server ||
      setpgid(0, 0) != 0) {
    _exit(kCouldNotRun);
  }
  for (int& file : files) {
    file = fcntl(file, F_DUPFD, kFirstUnusedFile);
  }
  int number = kWorkSocket;
  for (const int file : files) {
    if (dup2(file, number++) < 0) {
      _exit(kCouldNotRun);
    }
  }
  // A client's connection must not stay open in a worker.
  if (syscall(kCloseRange, kFirstUnusedFile, ~0U, 0) != 0) {
    for (int file = kFirstUnusedFile; file < mostFiles; ++file) {
      close(file);
    }
  }
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    // It may write to a terminal, though it is not in the foreground.
    action.sa_handler =
        signal == SIGTTOU || signal == SIGPIPE ? SIG_IGN : SIG_DFL;
    sigaction(signal, &action, nullptr);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  fexecve(kProgramFile, words, environ);
  _exit(kCouldNotRun);
}

// vfork, since copying a server's page tables would take longer than the rest
// of a restart. gdb cannot follow that, and so asks for fork.
pid_t spawn(const WorkerProgram& program, const WorkerFiles& files)
{
  std::string path = program.path;
  std::string protocol = kProtocol;
  char* const words[] = {path.data(), protocol.data(), nullptr};
  const pid_t server = getpid();
  const auto mostFiles =
      static_cast<int>(std::min(sysconf(_SC_OPEN_MAX), 65536L));
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool forks = std::getenv("TRITON_PIPELINE_FORK") != nullptr;
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork,bugprone-unsafe-functions)
  const pid_t pid = forks ? fork() : vfork();
  if (pid == 0) {
    becomeWorker(
        files, server, words, mostFiles);  // NOLINT(clang-analyzer-unix.Vfork)
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (pid < 0) {
    raiseFileError("start", program.path);
  }
  return pid;
}

std::string explainStatus(int status, const std::string& path)
{
  if (WIFSIGNALED(status)) {
    FixedText text({"the worker was ended by "});
    addSignalName(text, WTERMSIG(status));
    return text.c_str();
  }
  const int code = WEXITSTATUS(status);
  const char* advice =
      code == kLoaderFailed  ? "; if a library is missing, this names it: ldd "
      : code == kCouldNotRun ? "; check that this machine can run "
                             : nullptr;
  return code == 0 ? ""
                   : concat(
                         {"the worker exited with status ", code,
                          advice != nullptr ? advice + path : ""});
}

}  // namespace

WorkerProgram::WorkerProgram(std::string file)
    : path(std::move(file)),
      descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC))
{
  if (descriptor.number() < 0) {
    raiseFileError("open the worker, which must lie beside the library:", path);
  }
  if (access(path.c_str(), X_OK) != 0) {
    raise(
        {"the worker ", path,
         " may not be run; chmod +x it, on a file system that allows "
         "programs"});
  }
}

void EventsChannel::send(const Writer& event) noexcept
{
  const std::lock_guard lock(mutex_);
  if (!channel_.send(event)) {
    shutdown(
        channel_.socket(), SHUT_WR);  // a worker that still lives then ends
  }
}

std::string EventsChannel::lastWords() const
{
  char words[2048];
  // An error comes first where the worker left events unread.
  ssize_t size = recv(channel_.socket(), words, sizeof(words), MSG_DONTWAIT);
  if (size < 0 && errno == ECONNRESET) {
    size = recv(channel_.socket(), words, sizeof(words), MSG_DONTWAIT);
  }
  return {words, size > 0 ? static_cast<std::size_t>(size) : 0};
}

Child::Child(const WorkerProgram& program) : program_(program)
{
  // A worker that stops reading must not hold up a thread for ever.
  constexpr std::time_t kPatience = 30;
  Descriptor theirs[3];
  work = Channel(withTimeout(connectTo(theirs[0]), SO_SNDTIMEO, kPatience));
  side = Channel(withTimeout(
      withTimeout(connectTo(theirs[1]), SO_SNDTIMEO, kPatience), SO_RCVTIMEO,
      1));
  events = std::make_shared<EventsChannel>(
      withTimeout(connectTo(theirs[2]), SO_SNDTIMEO, kPatience));
  pid_ = spawn(
      program, {theirs[0].number(), theirs[1].number(), theirs[2].number(),
                inputs.file(), outputs.file(), program.descriptor.number()});
}

Child::~Child()
{
  killAndWait();
}

void Child::kill(std::string_view cause) noexcept
{
  const std::lock_guard lock(mutex_);
  if (!reaped_ && killedFor_.empty()) {
    attempt([&] { killedFor_ = cause; });
    ::kill(pid_, SIGKILL);
  }
}

bool Child::hasExited() const noexcept
{
  siginfo_t info{};
  return waitid(
             P_PID, static_cast<id_t>(pid_), &info,
             WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Child::killAndWait() noexcept
{
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(reaped_, true)) {
      return 0;
    }
  }
  // Until it is waited for, no other process can have its number.
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  shutdown(work.socket(), SHUT_RDWR);
  return status;
}

std::string Child::reap()
{
  for (int waited = 0; waited < 10'000 && !hasExited(); ++waited) {
    usleep(100);
  }
  if (!hasExited()) {
    kill(kSocketsClosed);
  }
  const int status = killAndWait();
  std::string cause = killedFor_.empty() ? events->lastWords() : killedFor_;
  return cause.empty() ? explainStatus(status, program_.path) : cause;
}

}  // namespace triton_pipeline::detail
