#include <triton_pipeline/pipeline.h>

#include <csignal>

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

// For timing a restart: it crashes on a negative first value.
class FragileEcho : public Echo {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    if (in.values(0) < 0) {
      std::raise(SIGSEGV);
    }
    Echo::runPipeline(in, out);
  }
};

TRITON_PIPELINE(Echo)
TRITON_PIPELINE(FragileEcho)
TRITON_PIPELINE(BatchedEcho)
