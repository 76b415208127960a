// Pipelines whose tensors the config declares.
#include <triton_pipeline/padding.h>
#include <triton_pipeline/pipeline.h>

namespace tp = triton_pipeline;

namespace {

using Engine = tp::Pipeline<tp::AnyInputs, tp::AnyOutputs>;

// Each output is the input at its position, or left out with that.
template <typename Inputs, typename Outputs>
void mirrorAll(const Inputs& in, Outputs& out, tp::Context& context)
{
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (in[i]) {
      out[i].assign(in[i]);
    } else {
      out[i].omit();
    }
  }
  context.gauge("rows").set(static_cast<double>(in[0].shape()[0]));
}

void mirror(const tp::AnyInputs& in, tp::AnyOutputs& out, tp::Context& context)
{
  mirrorAll(in, out, context);
}

void mirrorAnywhere(
    const tp::AnyDeviceInputs& in, tp::AnyDeviceOutputs& out,
    tp::Context& context)
{
  mirrorAll(in, out, context);
}

void copyBytes(const tp::AnyInputs& in, tp::AnyOutputs& out)
{
  const tp::AnyInput& x = in["X"];
  std::memcpy(out["Y"].allocate(x.shape()).data(), x.data(), x.byteSize());
}

struct Total {
  tp::Output<float> total{"TOTAL"};
};

void addUp(const tp::AnyInputs& in, Total& out)
{
  float total = 0;
  for (const tp::AnyInput& input : in) {
    for (const float value : input.values<float>()) {
      total += value;
    }
  }
  out.total.set(total);
}

// Gives back what it gets, as NAME_OUT, and the shape of the first as SEEN.
class Padded : public Engine {
 public:
  void runBatch(const Calls& calls) override
  {
    tp::runPadded(calls, [](const tp::Tensors& inputs) {
      const tp::View<const int, 2> ids = inputs[0].view<int, 2>();
      if (std::count(ids.begin(), ids.end(), -1) > 0) {
        throw tp::InvalidArgument("there is no token -1");
      }
      std::vector<std::size_t> seen;
      for (std::size_t row = 0; row < ids.extent(0); ++row) {
        seen.insert(seen.end(), {ids.extent(0), ids.extent(1)});
      }
      tp::Tensors outputs{{"SEEN", seen, {ids.extent(0), 2}}};
      for (const tp::Tensor& input : inputs) {
        outputs.emplace_back(input.name() + "_OUT", input);
      }
      return outputs;
    });
  }
};

}  // namespace

TRITON_PIPELINE_FUNCTION(mirror)
TRITON_PIPELINE_FUNCTION(mirrorAnywhere)
TRITON_PIPELINE_FUNCTION(copyBytes)
TRITON_PIPELINE_FUNCTION(addUp)
TRITON_PIPELINE(Padded)
