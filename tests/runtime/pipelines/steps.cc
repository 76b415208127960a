// Implicit state, control inputs, rescheduling, and errors within a stream.
#include <triton_pipeline/pipeline.h>

#include <future>
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;

namespace {

// The states' names sort the other way round on each side.
struct StateInputs {
  tp::Input<int, tp::Batch> x{"X"};
  tp::Input<int, tp::Batch, -1> seen{"A_SEEN"};
  tp::Input<tp::Bytes, tp::Batch> text{"B_TEXT"};
  tp::Input<float, tp::Batch> start{"START"};
  tp::Input<bool, tp::Batch> end{"END"};
  tp::Input<int, tp::Batch> ready{"READY"};
  tp::Input<std::uint64_t, tp::Batch> id{"ID"};
};

struct StateOutputs {
  tp::Output<int, tp::Batch, -1> y{"Y"};
  tp::Output<int, tp::Batch, -1> seen{"SEEN_NEXT"};
  tp::Output<tp::Bytes, tp::Batch> text{"NEXT_TEXT"};
  tp::Output<double, tp::Batch, 4> controls{"CONTROLS"};
};

// Y is the state that it was given. X of 0 keeps it, -1 throws, -2 forgets it.
void remember(const StateInputs& in, StateOutputs& out)
{
  const int x = in.x(0);
  auto seen = out.y.appender();
  std::copy(in.seen.begin(), in.seen.end(), std::back_inserter(seen));
  out.text.set(std::string(in.text(0)) + std::to_string(x));
  out.controls.assign(
      {in.start(0), in.end(0) ? 1.0 : 0.0, static_cast<double>(in.ready(0)),
       static_cast<double>(in.id(0))});
  if (x == 0) {
    out.seen.omit();
  } else if (x != -2) {
    std::vector<int> seen(in.seen.begin(), in.seen.end());
    seen.push_back(x);
    out.seen.assign(seen);
  }
  if (x == -1) {
    throw tp::InvalidArgument("not that one");
  }
}

struct Inputs {
  tp::Input<int, tp::Batch, -1> x{"X"};
};

struct Outputs {
  tp::Output<int, tp::Batch, -1> y{"Y"};
};

struct Position {
  Position() { ++live; }
  Position(const Position&) = delete;
  Position& operator=(const Position&) = delete;
  ~Position() { --live; }

  static inline std::atomic<int> live{0};
  std::size_t next = 0;
};

// Each step gives the next of X, the size of its batch and the live states. A
// value of -1 throws, -2 stays until it has company, and a lower one sleeps as
// many ms.
void step(
    const Inputs& in, Outputs& out, const tp::Request& request,
    std::size_t batch)
{
  gates::pass(request);
  std::size_t& next = request.sequence().state<Position>().next;
  const int value = in.x[next];
  next += value == -2 && batch == 1 ? 0 : 1;
  if (value == -1) {
    throw tp::InvalidArgument("a bad step");
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(-std::min(value, 0)));
  out.y.assign({value, static_cast<int>(batch), Position::live});
  if (next < in.x.size()) {
    request.reschedule();
  }
}

class Stepping : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      try {
        step(call.in, call.out, call.request, calls.size());
      } catch (const tp::Error& error) {
        call.fail(error);
      }
    }
  }
};

class SteppingLater : public tp::DeferringPipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    job_ = std::async(
        std::launch::async, [this, handle = request().defer()]() mutable {
          handle.answer([this](const Inputs& in, Outputs& out) {
            step(in, out, request(), 1);
          });
        });
  }

 private:
  std::future<void> job_;
};

// Sends each of X, and an error for a negative one.
class Faltering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (const int value : in.x) {
      out.y.set(value);
      if (value < 0) {
        request().sendError(tp::InvalidArgument("no " + std::to_string(value)));
      } else {
        send(out);
      }
    }
  }
};

// Y is how often initializeThread has run on this thread, and in all.
class ThreadBound : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializeThread() override
  {
    if (++calls_ <= context().parameter("failures", 0)) {
      throw tp::Error("no threads today");
    }
    ++onThread;
  }

  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    out.y.assign({onThread, calls_});
  }

 private:
  static inline thread_local int onThread = 0;
  int calls_ = 0;
};

}  // namespace

TRITON_PIPELINE_FUNCTION(remember)
TRITON_PIPELINE(Stepping)
TRITON_PIPELINE(SteppingLater)
TRITON_PIPELINE(Faltering)
TRITON_PIPELINE(ThreadBound)
