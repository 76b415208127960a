#include <triton_pipeline/pipeline.h>

namespace tp = triton_pipeline;

int calibrated(int value);

namespace {

constexpr int kEdition = 1;

struct Inputs {
  tp::Input<int> reading{"READING"};
};

struct Outputs {
  tp::Output<int> total{"TOTAL"};
};

void add(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Timer timer = context.timer("adding");
  int& total = context.request().sequence().state<int>();
  total += calibrated(in.reading());
  out.total.set(total);
}

void identify(const Inputs& /*in*/, Outputs& out, tp::Context& context)
{
  out.total.set(kEdition + calibrated(10));
  context.request().setResponseParameter("version", context.modelVersion());
}

}  // namespace

TRITON_PIPELINE_FUNCTION(add)
TRITON_PIPELINE_FUNCTION(identify)
