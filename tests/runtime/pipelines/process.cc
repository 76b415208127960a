// What depends on the process: statics, shared objects, addresses and text.
#include <atomic>
#include <cstdint>

#include "gate.h"

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

namespace {

// How often it was called: in the process, by two ways of counting, and as this
// model.
void counts(const Inputs& /*in*/, Outputs& out, tp::Context& context)
{
  static std::atomic<int> calls{0};
  const auto next = [&](tp::Scope scope) {
    return ++*context.shared<int>(scope, [] { return 0; });
  };
  context.counter("counted_total").increment();
  out.y.assign({++calls, next(tp::Scope::Process), next(tp::Scope::Model)});
}

struct Blob {
  tp::Input<std::uint8_t, -1> cells{"CELLS"};
};
struct Offsets {
  tp::Output<std::uint8_t, 2> offsets{"OFFSETS"};
};

void misalignment(const Blob& in, Offsets& out)
{
  const auto offsets = out.offsets.allocate();
  offsets(0) = reinterpret_cast<std::uintptr_t>(in.cells.data()) % 16;
  offsets(1) = reinterpret_cast<std::uintptr_t>(offsets.data()) % 16;
}

struct Text {
  tp::Input<tp::Bytes> text{"TEXT"};
};

void publish(const Text& in, Outputs& out, tp::Context& context)
{
  const std::string text(in.text());
  const auto name = context.request().parameter<std::string>("name");
  context.counter(name, text, {{"detector", text}}).increment();
  context.timer(text).stop();
  context.log().info(name, " says ", text, " and ends");
  context.request().setResponseParameter("said", text);
  context.request().setResponseParameter(text, true);
  out.y.set(0);
}

void passOn(const Text& in, Outputs& /*out*/, tp::Context& context)
{
  tp::CallOptions options;
  options.parameters = {{"name", std::string(in.text())}};
  context.model("publish").infer({{"TEXT", in.text}}, options).get();
}

struct Rows {
  tp::Input<int, tp::Batch, -1> x{"X"};
};
struct Texts {
  tp::Output<tp::Bytes, tp::Batch> text{"TEXT"};
};

void showConfig(const Rows& /*in*/, Texts& out, tp::Context& context)
{
  for (std::string& text : out.text.allocate()) {
    text = context.configJson();
  }
}

}  // namespace

TRITON_PIPELINE_FUNCTION(counts)
TRITON_PIPELINE_FUNCTION(misalignment)
TRITON_PIPELINE_FUNCTION(publish)
TRITON_PIPELINE_FUNCTION(passOn)
TRITON_PIPELINE_FUNCTION(showConfig)
