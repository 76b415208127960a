// Pipelines with a batch dim. Each reports how many rows its call had.
#include <triton_pipeline/pipeline.h>

#include <algorithm>
#include <cstdint>

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<std::int32_t, tp::Batch, -1> x{"X"};
  tp::OptionalInput<tp::Bytes, tp::Batch> label{"LABEL"};
};
struct Outputs {
  tp::Output<std::int32_t, tp::Batch, -1> y{"Y"};
  tp::Output<std::int64_t, tp::Batch> together{"TOGETHER"};
  tp::Output<tp::Bytes, tp::Batch> label{"LABEL_OUT"};
};

// Allocates first, so that a rerun has something to undo.
void scale(const Inputs& in, Outputs& out, const tp::Request& request)
{
  const auto y = out.y.allocate(in.x.extent(1));
  const auto label = out.label.allocate();
  const int factor = request.parameter("factor", 2);
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (in.x[i] < 0) {
      throw tp::InvalidArgument("negative: " + std::to_string(in.x[i]));
    }
    y[i] = factor * in.x[i];
  }
  for (std::size_t row = 0; in.label && row < label.size(); ++row) {
    label(row) = std::string(in.label(row)) + "!";
  }
}

void report(Outputs& out, std::size_t count)
{
  const auto together = out.together.allocate();
  std::fill(together.begin(), together.end(), count);
}

class Joined : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    report(out, in.x.extent(0));
    scale(in, out, request());
  }
};

class AllAtOnce : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      report(call.out, calls.size());
      if (call.request.hasParameter("refuse")) {
        call.fail(tp::InvalidArgument("refused alone"));
      } else {
        scale(call.in, call.out, call.request);
      }
    }
  }
};

struct Found {
  tp::Output<std::int32_t, tp::Batch, -1> positive{"POSITIVE"};
};

void keepPositive(const Inputs& in, Found& out)
{
  std::vector<std::int32_t> kept;
  std::copy_if(
      in.x.begin(), in.x.end(), std::back_inserter(kept),
      [](std::int32_t value) { return value > 0; });
  out.positive.assign(kept);
}

struct Count {
  tp::Output<std::int64_t, tp::Batch> together{"TOGETHER"};
};

void countRows(const Inputs& in, Count& out)
{
  out.together.assign(std::vector<std::size_t>(in.x.extent(0), in.x.extent(0)));
}

struct Points {
  tp::Input<float, tp::Batch, 3> x{"X"};
};
struct Norms {
  tp::Output<float, tp::Batch> sum{"SUM"};
};

void sumRows(const Points& in, Norms& out)
{
  const auto sum = out.sum.allocate();
  for (std::size_t row = 0; row < sum.size(); ++row) {
    sum(row) = in.x(row, 0) + in.x(row, 1) + in.x(row, 2);
  }
}

}  // namespace

TRITON_PIPELINE(Joined)
TRITON_PIPELINE(AllAtOnce)
TRITON_PIPELINE_FUNCTION(keepPositive)
TRITON_PIPELINE_FUNCTION(countRows)
TRITON_PIPELINE_FUNCTION(sumRows)
