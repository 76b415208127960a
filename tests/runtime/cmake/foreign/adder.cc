#include <triton_pipeline/pipeline.h>

#ifndef AMOUNT
#define AMOUNT 0
#endif

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<int> x{"X"};
};
struct Outputs {
  tp::Output<int> y{"Y"};
};

void add(const Inputs& in, Outputs& out)
{
  out.y.set(in.x() + AMOUNT);
}

}  // namespace

TRITON_PIPELINE_FUNCTION(add)
