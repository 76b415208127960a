#include <triton_pipeline/cuda.h>
#include <triton_pipeline/pipeline.h>

#include "kernels.h"

namespace tp = triton_pipeline;

struct Inputs {
  tp::DeviceInput<std::int32_t, -1> values{"INPUT0"};
};

struct Outputs {
  tp::DeviceOutput<std::int32_t, -1> values{"OUTPUT0"};
};

void echo(const Inputs& in, Outputs& out, tp::Context& context)
{
  const std::size_t count = in.values.size();
  tp::checkCuda(launchCopy(
      in.values.data(), out.values.allocate(count).data(), count,
      context.stream()));
}

TRITON_PIPELINE_FUNCTION(echo)
