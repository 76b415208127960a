// Every other public name, in use.
#include <triton_pipeline/pipeline.h>

#include <numeric>

namespace tp = triton_pipeline;

namespace {

struct Numbers {
  tp::Input<std::int32_t, -1> x{"X"};
};
struct Totals {
  tp::Output<std::int64_t> total{"TOTAL"};
  tp::Output<tp::Bytes, -1> facts{"FACTS"};
};

// A stream in a sequence, which calls another model.
class Counting : public tp::DeferringPipeline<Numbers, Totals> {
 public:
  static constexpr bool kParallelLoading = true;

  void initializePipeline() override
  {
    tp::Context& own = context();
    start_ = own.shared<int>(tp::Scope::Model, [] { return 100; });
    own.shared<int>(tp::Scope::Device, "other", [] { return 0; });
    calls_ = own.counter("frozen_calls_total", "Calls", {{"kind", "any"}});
    own.gauge("frozen_level").set(2);
    own.histogram("frozen_sizes", {1, 10}).observe(3);
    own.log().info(own.instanceName(), own.modelDirectory(), own.configJson());
    own.log().verbose(own.versionDirectory(), own.hasParameter("cut"));
    own.useDevice();
    doubling_ = own.model("doubling");
  }

  void runPipeline(const Numbers& in, Totals& out) override
  {
    const tp::Timer timer = context().timer("counting");
    calls_.increment();
    tp::CallOptions options;
    options.outputs = {"OUTPUT0"};
    options.parameters = {{"note", "text"}, {"n", 1}};
    options.timeout = std::chrono::seconds(60);
    std::future<tp::Result> future =
        doubling_.infer({{"INPUT0", in.x.view()}}, options);
    const tp::Result result = future.get();
    const auto doubled = result.output<std::int32_t, 1>("OUTPUT0");

    const tp::Sequence sequence = request().sequence();
    auto& total = sequence.state<std::int64_t>();
    total = std::accumulate(doubled.begin(), doubled.end(), total);
    out.total.set(total + *start_);
    request().setResponseParameter("last", sequence.end());
    send(out);

    auto rest = request().defer();
    rest.answer([&](const Numbers& /*in*/, Totals& later) {
      later.facts.assign(
          {sequence.id().str(), sequence.start() ? "start" : "more",
           context().configuredDims("X").str(),
           std::to_string(context().modelVersion())});
    });
  }

 private:
  std::shared_ptr<int> start_;
  tp::Counter calls_;
  tp::Model doubling_;
};

struct Rows {
  tp::Input<tp::Half, tp::Batch, -1> x{"X"};
  tp::OptionalInput<tp::Bytes, tp::Batch> name{"NAME"};
};
struct Copies {
  tp::Output<tp::BFloat16, tp::Batch, -1> y{"Y"};
};

class Together : public tp::Pipeline<Rows, Copies> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      if (call.in.name.has_value() || call.request.cancelled()) {
        call.fail(tp::Error(tp::ErrorCode::NotFound, call.request.id()));
      } else if (call.out.y.requested()) {
        call.out.y.assign(
            std::vector<float>(call.in.x.begin(), call.in.x.end()));
      }
    }
  }
};

// Registered and compiled, but not loaded: it needs a GPU and a callee.
struct OnGpu {
  tp::DeviceInput<float, -1> x{"X"};
  tp::OptionalDeviceInput<float, -1> unused{"UNUSED"};
};
struct FromGpu {
  tp::DeviceOutput<float, -1> y{"Y"};
};

void forward(const tp::Context& context, const OnGpu& in, FromGpu& out)
{
  if (context.deviceId() < 0 || context.stream() == nullptr) {
    throw tp::Fatal(context.modelName() + context.modelFile("weights"));
  }
  tp::CallOptions options;
  options.outputsOnDevice = true;
  for (const tp::Result& result :
       context.model("embed", 1).stream({{"X", in.x}}, options)) {
    out.y.assign(result.deviceOutput<float, 1>("Y"));
  }
}

}  // namespace

TRITON_PIPELINE(Counting)
TRITON_PIPELINE(Together)
TRITON_PIPELINE_FUNCTION(forward)
