// What the context and the request offer, beside calls and sequences.
#include <atomic>
#include <fstream>

#include "gate.h"

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

namespace {

class Measured : public tp::Pipeline<Inputs, Outputs> {
  void initializePipeline() override
  {
    hits_ = context().counter("hits_total", "Hits seen");
    last_ = context().gauge("last_hit", "The last hit");
    sizes_ = context().histogram("hit_size", {1, 10}, "Sizes of hits");
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const tp::Timer whole = context().timer("whole");
    const auto detector = request().parameter("detector", "none");
    context().counter("events_total", "", {{"detector", detector}}).increment();
    hits_.increment(static_cast<double>(in.x.size()));
    for (const int hit : in.x) {
      tp::Timer each = context().timer("each");
      last_.set(hit);
      sizes_.observe(hit);
      each.stop();
    }
    last_.increment(-1);
    gates::pass(request());
    gates::failIfAsked(request());
    out.y.assign({
        static_cast<int>(hits_.value()),
        static_cast<int>(last_.value()),
    });
  }

  tp::Counter hits_;
  tp::Gauge last_;
  tp::Histogram sizes_;
};

void misuseMetric(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  const auto name = request.parameter("name", "fine_total");
  const tp::Labels labels{{request.parameter("label", "fine"), "value"}};
  if (request.hasParameter("bucket")) {
    context.histogram(name, {1, request.parameter<double>("bucket")});
  } else if (request.hasParameter("gauge")) {
    context.gauge(name, "", labels);
  } else {
    context.counter(name, "", labels).increment(request.parameter("by", 1));
  }
  out.y.assign(in.x);
}

void echoParameters(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  request.setResponseParameter("text", "overwritten");
  request.setResponseParameter(
      "text", request.parameter<std::string>("text") + "!");
  request.setResponseParameter("count", request.parameter("count", 0) + 1);
  request.setResponseParameter("flag", !request.parameter("flag", false));
  request.setResponseParameter("cut", request.parameter("cut", 0.5) / 2);
  request.setResponseParameter("given", request.parameters().size());
  request.setResponseParameter("id", request.id());
  out.y.assign(in.x);
}

void readTimeout(const Inputs& /*in*/, Outputs& out, tp::Context& context)
{
  out.y.set(static_cast<int>(context.request().timeout().count()));
}

void setReady(const Inputs& in, Outputs& out, tp::Context& context)
{
  context.setReady(in.x(0) != 0);
  out.y.assign(in.x);
}

void describe(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  std::string contents;
  std::ifstream(context.modelFile(request.parameter<std::string>("file"))) >>
      contents;
  request.setResponseParameter("contents", contents);
  request.setResponseParameter("name", context.modelName());
  request.setResponseParameter("version", context.modelVersion());
  request.setResponseParameter("instance", context.instanceName());
  request.setResponseParameter("directory", context.modelDirectory());
  request.setResponseParameter("version_directory", context.versionDirectory());
  request.setResponseParameter("device", context.deviceId());
  request.setResponseParameter("max_batch_size", context.maxBatchSize());
  request.setResponseParameter("config", context.configJson());
  const tp::Shape dims =
      context.configuredDims(request.parameter("tensor", "X"));
  out.y.assign(std::vector<std::int64_t>(dims.begin(), dims.end()));
  context.log().verbose("verbose of ", in.x.size());
  context.log().info("info of ", in.x.size());
  context.log().warning("warning of ", in.x.size());
  context.log().error("error of ", in.x.size());
}

// It can be neither copied nor moved.
class Geometry {
 public:
  explicit Geometry(const tp::Context& context)
      : made_(context.counter("made_total")), live_(context.gauge("live"))
  {
    made_.increment();
    live_.increment();
    number = static_cast<int>(made_.value());
  }
  Geometry(const Geometry&) = delete;
  Geometry& operator=(const Geometry&) = delete;
  ~Geometry() { live_.increment(-1); }

  int number;

 private:
  tp::Counter made_;
  tp::Gauge live_;
};

class Sharing : public tp::Pipeline<Inputs, Outputs> {
  void initializePipeline() override
  {
    static std::atomic<int> starting{0};
    const bool alone = ++starting == 1;
    usleep(20'000);
    --starting;
    if (!alone) {
      throw tp::Error("two instances started at once");
    }
    const auto byValue = [this] { return Geometry(context()); };
    const auto byPointer = [this] {
      if (context().parameter("broken", false)) {
        throw tp::Error("no geometry");
      }
      return std::make_unique<Geometry>(context());
    };
    numbers_ = {
        context().shared<Geometry>(tp::Scope::Model, byValue)->number,
        context().shared<const Geometry>(tp::Scope::Model, byValue)->number,
        context().shared<Geometry>(tp::Scope::Model, "b", byPointer)->number,
        context().shared<Geometry>(tp::Scope::Device, byValue)->number};
  }

  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    gates::pass(request());
    out.y.assign(numbers_);
  }

  std::vector<int> numbers_;
};

// Its two stages overlap, and neither is inside the other.
void timeOddly(const Inputs& in, Outputs& out, tp::Context& context)
{
  tp::Timer first = context.timer("a \"quote\"");
  usleep(1);
  const tp::Timer second = context.timer("next");
  first.stop();
  usleep(1);
  out.y.assign(in.x);
}

}  // namespace

TRITON_PIPELINE(Measured)
TRITON_PIPELINE_FUNCTION(misuseMetric)
TRITON_PIPELINE_FUNCTION(echoParameters)
TRITON_PIPELINE_FUNCTION(readTimeout)
TRITON_PIPELINE_FUNCTION(setReady)
TRITON_PIPELINE_FUNCTION(describe)
TRITON_PIPELINE(Sharing)
TRITON_PIPELINE_FUNCTION(timeOddly)
