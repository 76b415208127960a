// Pipelines that need no CUDA, for the tests of where tensors live and of who
// moves them.
#include <triton_pipeline/pipeline.h>

#include <algorithm>

namespace tp = triton_pipeline;

namespace {

struct Rows {
  tp::Input<int, tp::Batch, -1> x{"X"};
  tp::OptionalInput<double, tp::Batch, -1> extra{"EXTRA"};
  tp::OptionalInput<tp::Bytes, tp::Batch> word{"WORD"};
};

struct Answers {
  tp::Output<int, tp::Batch, -1> y{"Y"};
  tp::Output<double, tp::Batch> total{"TOTAL"};
  tp::Output<tp::Bytes, tp::Batch> shout{"SHOUT"};
};

// Y = 2 X + 1, as the kernel has it. It refuses a negative X.
void onHost(const Rows& in, Answers& out, tp::Context& context)
{
  if (std::any_of(in.x.begin(), in.x.end(), [](int x) { return x < 0; })) {
    throw tp::InvalidArgument("X is negative");
  }
  if (reinterpret_cast<std::uintptr_t>(in.extra.data()) % sizeof(double) != 0) {
    throw tp::Error("EXTRA is not aligned");
  }
  const tp::Request request = context.request();
  if (request.parameter<std::string>("then", "") == "fatal") {
    throw tp::Fatal("the engine is lost");
  }
  context.gauge("device").set(context.deviceId());
  context.gauge("rows").set(static_cast<double>(in.x.extent(0)));
  const auto y = out.y.allocate(in.x.extent(1));
  std::transform(
      in.x.begin(), in.x.end(), y.begin(), [](int x) { return 2 * x + 1; });
  const auto total = out.total.allocate();
  const auto shout = out.shout.allocate();
  for (std::size_t row = 0; row < total.size(); ++row) {
    for (std::size_t i = 0; in.extra && i < in.extra.extent(1); ++i) {
      total(row) += in.extra(row, i);
    }
    shout(row) = std::string(in.word ? in.word(row) : "") + "!";
  }
}

}  // namespace

TRITON_PIPELINE_FUNCTION(onHost)
