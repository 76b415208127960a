// Pipelines that crash, exit, hang or damage their process, as X says.
// tests/runtime/crash/deaths.py has the numbers.
#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<int, tp::Batch> x{"X"};
  tp::OptionalInput<tp::Bytes, tp::Batch> note{"NOTE"};
};
struct Outputs {
  tp::Output<int, tp::Batch> y{"Y"};
  tp::Output<int, tp::Batch> pid{"PID"};
};

int* volatile nowhere = nullptr;
volatile int zero = 0;
constexpr int kWorkSocket = 3;
constexpr int kOutputsFile = 7;

void writeToNowhere()
{
  *nowhere = 1;  // the line of the segfault
}

int descend(int depth)  // NOLINT(misc-no-recursion)
{
  volatile char ballast[1024] = {};
  return depth < 0 ? 0 : descend(depth + 1) + ballast[0];
}

void spin()
{
  while (zero == 0) {
  }
}

// Noise on the socket, under a header of each kind in turn.
void babble(int seed)
{
  std::uint64_t words[16] = {
      sizeof(words) - 16, static_cast<std::uint64_t>(seed % 32)};
  auto state = static_cast<std::uint64_t>(seed);
  for (std::size_t i = 2; i < std::size(words); ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    words[i] = state >> (state >> 58U | (seed % 3 == 0 ? 60U : 0U));
  }
  words[2] =
      seed % 2 == 0 ? 1 : words[2];  // the number of a worker's first request
  send(kWorkSocket, words, sizeof(words), 0);
  _exit(3);
}

// NOLINTBEGIN(concurrency-mt-unsafe,clang-analyzer-unix.Malloc)
void die(int how)
{
  const std::function<void()> ways[] = {
      [] {},
      writeToNowhere,
      [] { std::abort(); },
      [] { std::exit(0); },
      [] { descend(0); },
      [] { zero = 7 / zero + 1; },
      []() noexcept { std::vector<int>().at(1) = 0; },
      [] { std::thread(writeToNowhere).join(); },
      [] { std::thread([] { std::exit(4); }).join(); },
      [] {
        void* volatile block = std::malloc(100'000);
        std::free(block);
        std::free(block);
      },
      spin,
      [] { throw tp::Fatal("the engine is lost"); },
      [] { raise(SIGKILL); },
      [] { _exit(5); },
      [] { raise(SIGSTOP); },
      [] { close(kWorkSocket); },
      [] {
        if (ftruncate(kOutputsFile, 0) != 0) {
          throw tp::Error("it cannot shrink");
        }
      },
      [] {
        if (fork() == 0) {
          sleep(100);
          _exit(0);
        }
        writeToNowhere();
      },
      [] {
        // A thread with no frame of ours, as in a library's pool.
        pthread_t thread{};
        pthread_create(
            &thread, nullptr,
            reinterpret_cast<void* (*)(void*)>(dlsym(RTLD_DEFAULT, "exit")),
            nullptr);
        pthread_join(thread, nullptr);
      },
  };
  if (how < 0) {
    babble(-how);
  }
  if (static_cast<std::size_t>(how) < std::size(ways)) {
    ways[how]();
  }
}
// NOLINTEND(concurrency-mt-unsafe,clang-analyzer-unix.Malloc)

// Y is twice X.
class Mortal : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    if (access(context().parameter("dies_if", "").c_str(), F_OK) == 0) {
      writeToNowhere();
    }
    if (access(context().parameter("hangs_if", "").c_str(), F_OK) == 0) {
      spin();
    }
    if (context().parameter("own_handler", false)) {
      std::signal(SIGSEGV, [](int) { std::exit(1); });  // NOLINT: as ROOT does
    }
    requireMainThread();
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    requireMainThread();
    gates::pass(request());
    const auto y = out.y.allocate();
    for (std::size_t row = 0; row < y.size(); ++row) {
      die(in.x(row));
      y(row) = 2 * in.x(row);
    }
    if (request().hasParameter("sum")) {
      y(0) = request().sequence().state<int>() += in.x(0);
    }
    out.pid.assign(std::vector<int>(y.size(), getpid()));
  }

  void finalizePipeline() override
  {
    requireMainThread();
    context().log().info("finalized");
  }

 private:
  void requireMainThread() const
  {
    if (context().parameter("main_thread", false) &&
        syscall(SYS_gettid) != getpid()) {
      throw tp::Error("not the main thread");
    }
  }
};

class MortalLater : public tp::DeferringPipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& given, Outputs& /*out*/) override
  {
    if (request().hasParameter("early")) {
      request().defer().fail(tp::Error("answered early"));
      die(given.x(0));
      return;
    }
    std::thread([handle = request().defer()]() mutable {
      handle.answer([&](const Inputs& in, Outputs& out) {
        gates::pass(handle.request());
        die(in.x(0));
        out.y.set(2 * in.x(0));
        out.pid.set(getpid());
      });
    }).detach();
  }
};

// Y is whether a grandchild can use a pipe that the child made.
void forksTwice(const gates::Inputs& /*in*/, gates::Outputs& out)
{
  const auto statusOf = [](const std::function<int()>& work) {
    const pid_t child = fork();
    if (child == 0) {
      _exit(work());
    }
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0 ? 0 : 1;
  };
  const int status = statusOf([&] {
    int ends[2];
    return pipe(ends) != 0
               ? 1
               : statusOf([&] { return write(ends[1], "x", 1) == 1 ? 0 : 1; });
  });
  out.y.set(status == 0 ? 1 : 0);
}

// Calls the model `to`, which is to call `then`, or to stop there.
void callBack(
    const gates::Inputs& in, gates::Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  gates::pass(request);
  if (request.hasParameter("stop")) {
    out.y.assign(in.x);
    return;
  }
  tp::CallOptions options;
  options.parameters = {
      {request.hasParameter("stop_there") ? "stop" : "callee",
       request.parameter("then", "there")}};
  const tp::Result result = context.model(request.parameter("to", "forward"))
                                .infer({{"X", in.x}}, options)
                                .get();
  out.y.assign(result.output<int, 1>("Y"));
}

// As callBack, on a thread unless the parameter `later` is false.
class CallBackLater
    : public tp::DeferringPipeline<gates::Inputs, gates::Outputs> {
  void runPipeline(const gates::Inputs& in, gates::Outputs& out) override
  {
    if (!request().parameter("later", true)) {
      callBack(in, out, context());
      return;
    }
    std::thread([this, handle = request().defer()]() mutable {
      handle.answer([this](const gates::Inputs& x, gates::Outputs& y) {
        callBack(x, y, context());
      });
    }).detach();
  }
};

}  // namespace

TRITON_PIPELINE(Mortal)
TRITON_PIPELINE(MortalLater)
TRITON_PIPELINE(CallBackLater)
TRITON_PIPELINE_FUNCTION(callBack)
TRITON_PIPELINE_FUNCTION(forksTwice)
