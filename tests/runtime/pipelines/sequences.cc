// Models that keep state from one request to the next.
#include <atomic>
#include <mutex>
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<int, tp::Batch, -1> x{"X"};
};
struct Outputs {
  tp::Output<int, tp::Batch, -1> y{"Y"};
};

// The gauge live_states counts these.
class Total {
 public:
  Total() = default;
  Total(const Total&) = delete;
  Total& operator=(const Total&) = delete;
  ~Total()
  {
    if (live_) {
      live_->increment(-1);
    }
  }

  int add(int value, const tp::Context& context)
  {
    const std::lock_guard lock(mutex_);
    if (!live_) {
      live_ = context.gauge("live_states");
      live_->increment();
    }
    return sum_ += value;
  }

 private:
  std::mutex mutex_;  // deferred steps can overlap
  std::optional<tp::Gauge> live_;
  int sum_ = 0;
};

// Y is the sequence's sum, its number of steps, and the size of the batch.
void step(
    const tp::Context& context, const tp::Request& request, int value,
    Outputs& out, std::size_t together = 1)
{
  context.counter("steps_total").increment();
  const tp::Sequence sequence = request.sequence();
  const int sum = sequence.state<Total>().add(value, context);
  gates::pass(request);
  gates::failIfAsked(request);
  out.y.assign(
      {sum, ++sequence.state<std::atomic<int>>(), static_cast<int>(together)});
  if (sequence.id().isString()) {
    request.setResponseParameter("id", sequence.id().str());
  } else {
    request.setResponseParameter("number", sequence.id().str());
  }
  request.setResponseParameter("start", sequence.start());
  request.setResponseParameter("end", sequence.end());
}

void sum(const Inputs& in, Outputs& out, tp::Context& context)
{
  step(context, context.request(), in.x(0, 0), out);
}

class SumTogether : public tp::Pipeline<Inputs, Outputs> {
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      step(context(), call.request, call.in.x(0, 0), call.out, calls.size());
    }
  }
};

class SumStream : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (const int value : in.x) {
      step(context(), request(), value, out);
      send(out);
    }
  }
};

class SumLater : public tp::DeferringPipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    threads_.emplace_back([this, handle = request().defer()]() mutable {
      handle.answer([&](const Inputs& in, Outputs& out) {
        step(context(), handle.request(), in.x(0, 0), out);
      });
    });
  }

  void finalizePipeline() override
  {
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  std::vector<std::thread> threads_;
};

}  // namespace

TRITON_PIPELINE_FUNCTION(sum)
TRITON_PIPELINE(SumTogether)
TRITON_PIPELINE(SumStream)
TRITON_PIPELINE(SumLater)
