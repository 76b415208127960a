// Code that was written with one client in mind.
#include <sys/resource.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;

struct Rows {
  tp::Input<int, tp::Batch, N> x{"X"};
};
struct Answers {
  tp::Output<int, tp::Batch, N> y{"Y"};
};

void sorts(const Rows& in, Answers& out)
{
  std::vector<int> copy(in.x.begin(), in.x.end());
  std::sort(copy.begin(), copy.end());
  out.y.assign(copy);
}

void addsTheSum(const Rows& in, Answers& out)
{
  const int sum = std::accumulate(in.x.begin(), in.x.end(), 0);
  for (int& value : out.y.assign(in.x)) {
    value += sum;
  }
}

void writesRowZero(const Rows& in, Answers& out)
{
  const auto y = out.y.allocate();
  for (std::size_t i = 0; i < y.extent(1); ++i) {
    y(0, i) = in.x(0, i);
  }
}

// The parameter `tells` says how the request gets into the answer.
void echoesTheId(const Rows& in, Answers& out, tp::Context& context)
{
  const auto y = out.y.assign(in.x);
  const tp::Request request = context.request();
  const auto tells = context.parameter<std::string>("tells");
  if (tells == "parameter") {
    request.setResponseParameter("first", in.x[0]);
  } else {
    const auto told = tells == "id" ? request.id().size()
                                    : request.timeout().count() / 1'000'000;
    std::fill(y.begin(), y.end(), told);
  }
}

struct Count {
  tp::Output<int, tp::Batch> y{"Y"};
};

// Y is how often it has seen X. With several rows, `set` throws.
class CountsCalls : public tp::Pipeline<Rows, Count> {
  void runPipeline(const Rows& in, Count& out) override
  {
    out.y.set(++seen_[in.x[0]]);
  }

  std::map<int, int> seen_;
};

void usesAStatic(
    const gates::Inputs& in, gates::Outputs& out, tp::Context& context)
{
  static int scratch = 0;
  scratch = in.x(0);
  gates::pass(context.request());
  out.y.set(scratch);
}

struct Weighted {
  tp::Input<int, -1> x{"X"};
  tp::Input<int, -1> w{"W"};
};

void weighs(const Weighted& in, gates::Outputs& out)
{
  const auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    y(i) = in.x(i) * in.w(i);
  }
}

void readsARadius(
    const gates::Inputs& in, gates::Outputs& out, tp::Context& context)
{
  out.y.set(context.request().parameter("radius", in.x(0)));
}

// Y is how many pages it had to fault in, for 4 MB that it then frees.
void churnsTheHeap(const gates::Inputs& /*in*/, gates::Outputs& out)
{
  const auto faults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  const long before = faults();
  const std::vector<std::string> blocks(4, std::string(1'000'000, 'x'));
  out.y.set(faults() - before);
}

struct LateAnswers {
  tp::Output<int, tp::Batch, N> y{"Y"};
};

// Logs each call, and aborts in the one for 0. Others it answers at the gate.
class LogsCalls : public tp::DeferringPipeline<Rows, LateAnswers> {
  void runPipeline(const Rows& in, LateAnswers& /*out*/) override
  {
    context().log().info("called for ", in.x[0], ".");
    if (in.x[0] == 0) {
      std::abort();
    }
    std::thread([handle = request().defer()]() mutable {
      handle.answer([&](const Rows& later, LateAnswers& out) {
        gates::pass(handle.request());
        out.y.assign(later.x);
      });
    }).detach();
  }
};

// Answers nobody until it has `until` requests.
class HoldsAll : public tp::DeferringPipeline<gates::Inputs, gates::Outputs> {
  void runPipeline(const gates::Inputs& in, gates::Outputs& out) override
  {
    out.y.assign(in.x);
    held_.push_back(request().defer());
    if (held_.size() == request().parameter<std::size_t>("until")) {
      held_.clear();
    }
  }

  std::vector<tp::Deferred<gates::Inputs, gates::Outputs>> held_;
};

}  // namespace

TRITON_PIPELINE_FUNCTION(sorts)
TRITON_PIPELINE_FUNCTION(churnsTheHeap)
TRITON_PIPELINE_FUNCTION(addsTheSum)
TRITON_PIPELINE_FUNCTION(writesRowZero)
TRITON_PIPELINE_FUNCTION(echoesTheId)
TRITON_PIPELINE(CountsCalls)
TRITON_PIPELINE_FUNCTION(usesAStatic)
TRITON_PIPELINE_FUNCTION(weighs)
TRITON_PIPELINE_FUNCTION(readsARadius)
TRITON_PIPELINE(LogsCalls)
TRITON_PIPELINE(HoldsAll)
