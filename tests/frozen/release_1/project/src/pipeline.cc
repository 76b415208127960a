// The three ways to write a pipeline.
#include <triton_pipeline/pipeline.h>

namespace tp = triton_pipeline;

struct Inputs {
  tp::Input<float, -1, 3> hits{"HITS"};
  tp::OptionalInput<float, -1> weights{"WEIGHTS"};
};

struct Outputs {
  tp::Output<std::int64_t, -1> labels{"LABELS"};
};

class CustomPipeline : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    cut_ = context().parameter<float>("cut", 0.5F);
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    if (request().parameter("strict", false) && !in.weights) {
      throw tp::InvalidArgument("strict needs WEIGHTS");
    }
    auto labels = out.labels.allocate(in.hits.extent(0));
    for (std::size_t i = 0; i < labels.size(); ++i) {
      labels(i) = in.hits(i, 0) * (in.weights ? (*in.weights)(i) : 1) > cut_;
    }
  }

  void finalizePipeline() override {}

 private:
  float cut_ = 0;
};

TRITON_PIPELINE(CustomPipeline)

class Doubling : public tp::BaseCustomBackend {
 public:
  void initializePipeline() override {}
  std::vector<int> runPipeline(std::vector<int> inputs) override
  {
    for (int& value : inputs) {
      value *= 2;
    }
    return inputs;
  }
};

TRITON_PIPELINE(Doubling)

void firstColumn(const Inputs& in, Outputs& out, tp::Context& context)
{
  const auto labels = out.labels.allocateUninitialized(in.hits.extent(0));
  const tp::View<const float, 2> hits = in.hits.view();
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = static_cast<int>(hits(i, 0)) + context.parameter("offset", 0);
  }
}

TRITON_PIPELINE_FUNCTION(firstColumn)
