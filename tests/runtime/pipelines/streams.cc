// Models that answer several times, or later.
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

namespace {

struct SpellOutputs {
  tp::Output<int, -1> y{"Y"};
  tp::Output<int, -1> odd{"ODD"};
};

// Sends each element, with the gate after the first. `rest` is written last,
// and not sent.
class Spell : public tp::Pipeline<Inputs, SpellOutputs> {
  void runPipeline(const Inputs& in, SpellOutputs& out) override
  {
    for (const int value : in.x) {
      out.y.set(value);
      if (value % 2 != 0) {
        out.odd.set(value);
        request().setResponseParameter("odd", value);
      }
      send(out);
      gates::pass(request());
    }
    if (request().hasParameter("rest")) {
      out.y.set(request().parameter<int>("rest"));
    }
    if (request().parameter("throw_int", false)) {
      throw 42;  // NOLINT(bugprone-std-exception-baseclass)
    }
    gates::failIfAsked(request());
  }
};

// Only send() tells it to stop.
class Endless : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const auto reached = request().parameter<std::string>("reached");
    gates::awaitFile(request().parameter<std::string>("opened"), [&] {
      out.y.assign(in.x);
      return !send(out);
    });
    gates::touch(reached + ".cancelled");
  }
};

class Later : public tp::DeferringPipeline<Inputs, Outputs> {
  using Handle = tp::Deferred<Inputs, Outputs>;

  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    const auto how = request().parameter("how", "answer");
    Handle handle = request().defer();
    if (how == "twice") {
      handle = request().defer();
    }
    if (how == "throw_holding") {
      throw tp::InvalidArgument("thrown after deferring");
    }
    threads_.emplace_back(complete, std::move(handle), how);
    if (how == "throw_after") {
      throw tp::InvalidArgument("thrown after deferring");
    }
  }

  static void complete(Handle handle, const std::string& how)
  {
    if (!gates::pass(handle.request()) && handle.cancelled()) {
      return;
    }
    if (how == "answer" || how == "throw_after") {
      handle.answer([&](const Inputs& in, Outputs& out) {
        out.y.assign(in.x);
        gates::failIfAsked(handle.request());
      });
    } else if (how == "write") {
      handle.out().y.assign(handle.in().x);
    } else if (how == "fail") {
      handle.fail(tp::InvalidArgument("failed by hand"));
    } else if (how != "drop") {
      stream(std::move(handle), how);
    }
  }

  static void stream(Handle handle, const std::string& how)
  {
    for (const int value : handle.in().x) {
      handle.out().y.set(value);
      handle.send();
    }
    if (how == "race") {
      std::thread other([&] { handle.finish(); });
      handle.finish();
      other.join();
      if (handle || handle.send() || !handle.cancelled()) {
        std::abort();
      }
    } else if (how == "unwind") {
      try {
        const Handle held = std::move(handle);
        throw std::runtime_error("not seen by the client");
      } catch (const std::runtime_error&) {
        return;
      }
    }
  }

  void finalizePipeline() override
  {
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  std::vector<std::thread> threads_;
};

struct BatchInputs {
  tp::Input<int, tp::Batch, -1> x{"X"};
};
struct BatchOutputs {
  tp::Output<int, tp::Batch, -1> y{"Y"};
};

// Takes turns among the requests. -1 fails its own request, and -2 throws.
class SpellTogether : public tp::Pipeline<BatchInputs, BatchOutputs> {
  void runBatch(const Calls& calls) override
  {
    for (std::size_t i = 0; i < calls.front().in.x.size(); ++i) {
      for (const auto& call : calls) {
        const int value = call.in.x(0, i);
        if (value == -2) {
          throw tp::Error("the whole batch");
        }
        if (value == -1) {
          call.fail(tp::InvalidArgument("this one alone"));
        }
        call.out.y.assign({value, static_cast<int>(calls.size())});
        send(call.out);
      }
    }
  }
};

// Streams are never joined, so it sees one row at a time.
class CountRows : public tp::Pipeline<BatchInputs, BatchOutputs> {
  void runPipeline(const BatchInputs& in, BatchOutputs& out) override
  {
    out.y.allocate(1)(0, 0) = static_cast<int>(in.x.extent(0));
  }
};

class Counted : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    context().counter("runs_total").increment();
    for (int i = 0; i < context().parameter<int>("responses"); ++i) {
      out.y.assign(in.x);
      send(out);
    }
    if (context().parameter("broken", false)) {
      throw tp::Error("cannot warm up");
    }
  }
};

}  // namespace

TRITON_PIPELINE(Spell)
TRITON_PIPELINE(Endless)
TRITON_PIPELINE(Later)
TRITON_PIPELINE(SpellTogether)
TRITON_PIPELINE(CountRows)
TRITON_PIPELINE(Counted)
