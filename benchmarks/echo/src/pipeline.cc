#include <triton_pipeline/pipeline.h>

namespace tp = triton_pipeline;

template <std::int64_t... Dims>
struct Inputs {
  tp::Input<std::int32_t, Dims...> values{"INPUT0"};
};

template <std::int64_t... Dims>
struct Outputs {
  tp::Output<std::int32_t, Dims...> values{"OUTPUT0"};
};

template <std::int64_t... Dims>
class EchoOf : public tp::Pipeline<Inputs<Dims...>, Outputs<Dims...>> {
 public:
  void runPipeline(const Inputs<Dims...>& in, Outputs<Dims...>& out) override
  {
    out.values.assign(in.values);
  }
};

using Echo = EchoOf<-1>;
using BatchedEcho = EchoOf<tp::Batch, -1>;

TRITON_PIPELINE(Echo)
TRITON_PIPELINE(BatchedEcho)
