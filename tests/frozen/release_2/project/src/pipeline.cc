// Every public name that release 1's project does not use. It is one file,
// since each file costs seconds to compile.
#include <triton_pipeline/padding.h>
#include <triton_pipeline/pipeline.h>
#include <unistd.h>

#include <cstdlib>
#include <numeric>
#include <thread>

namespace tp = triton_pipeline;

namespace tracking {
double fieldStrength()
{
  return 3.8;
}
}  // namespace tracking

namespace {

constexpr auto N = tp::Dim<'N'>;

struct Hit {
  float x, y, z;
};

// Named dims, rows and appender.
struct Hits {
  tp::Input<float, N, 3> hits{"HITS"};
  tp::OptionalInput<float, N> weights{"WEIGHTS"};
};
struct Labels {
  tp::Output<std::int64_t, N> labels{"LABELS"};
  tp::Output<float, -1, 3> kept{"KEPT"};
  tp::Output<tp::BFloat16, -1> depths{"DEPTHS"};
  tp::Output<tp::Bytes, -1> names{"NAMES"};
};

class Selecting : public tp::Pipeline<Hits, Labels> {
 public:
  void initializePipeline() override
  {
    cut_ = context().parameter<float>("cut");
  }

  void initializeThread() override { thread_ = std::this_thread::get_id(); }

  void runPipeline(const Hits& in, Labels& out) override
  {
    if (thread_ != std::this_thread::get_id()) {
      throw tp::Error("initializeThread has not run on this thread");
    }
    if (request().parameter("strict", !in.hits.empty() && in.hits[0] < 0) &&
        !in.weights) {
      throw tp::InvalidArgument("strict needs WEIGHTS");
    }
    tp::Timer timer = context().timer("select");
    const tp::View<const Hit, 1> hits = in.hits.rows<Hit>();
    const auto labels = out.labels.allocate();
    auto kept = out.kept.appender();
    auto depths = out.depths.appender();
    auto names = out.names.appender();
    for (std::size_t i = 0; i < hits.size(); ++i) {
      labels(i) = hits(i).x * (in.weights ? in.weights(i) : 1) > cut_;
      if (labels(i) != 0) {
        kept.push_back(hits(i));
        depths.push_back(hits(i).z);
        names.push_back("hit " + std::to_string(i));
      }
    }
    timer.stop();
  }

 private:
  float cut_ = 0;
  std::thread::id thread_;
};

// Jagged lists, records, and the other ways to write rows.
struct Record {
  std::uint16_t channel, count;
};
struct Cluster {
  std::vector<std::size_t> channels;
};
struct Lists {
  tp::Input<std::uint8_t, -1> records{"RECORDS"};
  tp::Input<std::int32_t, -1> offsets{"OFFSETS"};
  tp::OptionalInput<int> shift{"SHIFT"};
};
struct Clusters {
  tp::Output<std::int32_t, -1> channels{"CHANNELS"};
  tp::Output<std::int64_t, -1> offsets{"CHANNEL_OFFSETS"};
  tp::Output<tp::Bytes, -1> words{"WORDS"};
  tp::Output<std::int32_t, -1> wordOffsets{"WORD_OFFSETS"};
  tp::Output<float, tp::Dim<'c'>, 2> ends{"ENDS"};
  tp::Output<std::uint16_t, tp::Dim<'c'>, 2> firsts{"FIRSTS"};
};

void cluster(const Lists& in, Clusters& out)
{
  const auto lists = tp::jagged(in.records.rows<Record>(), in.offsets);
  std::vector<Cluster> clusters;
  std::vector<std::array<double, 2>> ends;
  for (const tp::View<const Record, 1> list : lists) {
    Cluster& made = clusters.emplace_back();
    for (const Record& record : list) {
      made.channels.push_back(record.channel + in.shift.value_or(0));
    }
    ends.push_back({1.0 * list(0).count, 1.0 * list(list.size() - 1).count});
  }
  tp::assignJagged(out.channels, out.offsets, clusters, &Cluster::channels);
  const std::vector<std::vector<std::string>> words = {{"a", "b"}, {}};
  tp::assignJagged(out.words, out.wordOffsets, words);
  out.ends.assignRows(ends);
  const auto firsts = out.firsts.allocateRows<Record>(lists.size());
  for (std::size_t i = 0; !lists.empty() && i < lists.size(); ++i) {
    firsts(i) = lists[i](0);
  }
}

// Slices of a batch.
struct Events {
  tp::Input<float, tp::Batch, N, 3> hits{"HITS"};
};
struct Heights {
  tp::Output<float, tp::Batch, N> heights{"HEIGHTS"};
};

void heights(const Events& in, Heights& out)
{
  const tp::View<const Hit, 2> events = in.hits.rows<Hit>();
  const auto all = out.heights.allocate();
  for (std::size_t row = 0; row < events.extent(0); ++row) {
    for (std::size_t i = 0; i < events.extent(1); ++i) {
      all.slice(row)(i) = events.slice(row)(i).y;
    }
  }
}

// Tensors that the config declares.
class Engine : public tp::Pipeline<tp::AnyInputs, tp::AnyOutputs> {
 public:
  void runPipeline(const tp::AnyInputs& in, tp::AnyOutputs& out) override
  {
    std::vector<std::string> facts;
    for (const tp::AnyInput& input : in) {
      facts.push_back(
          input.name() + " " + tp::nameOf(input.type()) + " " +
          (input ? input.shape().str() : "absent"));
    }
    for (tp::AnyOutput& output : out) {
      facts.push_back(
          output.name() + " " + tp::nameOf(output.type()) + " " +
          output.dims().str() + (output.requested() ? "" : " unwanted"));
    }
    out["FACTS"].assign(tp::Tensor("any name", facts));

    const tp::AnyInput& x = in["X"];
    if (!in.has("X") || out.has("X") || in.size() != 2 || out.size() != 5 ||
        x.device() != tp::kHost || x.data() != x.tensor().data() ||
        x.byteSize() != x.size() * tp::sizeOf(tp::DataType::Float32)) {
      throw tp::Error("the engine's tensors are not as configured");
    }
    out[0].assign(in[0]);
    const auto corner = out["CORNER"].allocate({1, 1});
    corner.view<float, 2>()(0, 0) = x.view<float, 2>()(1, 1);
    const auto values = x.values<float>();
    out["SUM"].allocateUninitialized({1}).values<double>()(0) =
        std::accumulate(values.begin(), values.end(), 0.0);
    if (in["NOTE"].has_value()) {
      out["ECHO"].assign(in["NOTE"]);
    } else {
      out["ECHO"].omit();
    }
  }
};

class Padding : public tp::Pipeline<tp::AnyInputs, tp::AnyOutputs> {
 public:
  void runBatch(const Calls& calls) override
  {
    tp::runPadded(calls, [this](const tp::Tensors& inputs) {
      runs_.increment(1);
      return tp::Tensors{{"COPY", inputs.at(0)}};
    });
  }

 private:
  tp::Counter runs_ = context().counter("frozen_runs_total");
};

// An implicit state and a control input.
struct Step {
  tp::Input<float> x{"X"};
  tp::Input<float> sum{"SUM"};
  tp::Input<bool> last{"LAST"};
};
struct Sums {
  tp::Output<float> sum{"NEXT_SUM"};
  tp::Output<float> total{"TOTAL"};
};

void addUp(const Step& in, Sums& out)
{
  out.sum.set(in.sum() + in.x());
  if (in.last()) {
    out.total.set(in.sum() + in.x());
  } else {
    out.total.omit();
  }
}

// Rescheduling, and each way to send an error in mid-stream.
struct Count {
  tp::Input<int, tp::Batch> count{"COUNT"};
};
struct Token {
  tp::Output<int, tp::Batch> token{"TOKEN"};
};

class Generating : public tp::Pipeline<Count, Token> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      int& made = call.request.sequence().state<int>();
      if (made == 2) {
        call.request.sendError(tp::InvalidArgument("no token 2"));
      } else {
        call.out.token.set(made);
      }
      if (++made < call.in.count(0)) {
        call.request.reschedule();
      }
    }
  }
};

struct Number {
  tp::Input<int> x{"X"};
};
struct Answer {
  tp::Output<int> y{"Y"};
};

class Stumbling : public tp::DeferringPipeline<Number, Answer> {
 public:
  void runPipeline(const Number& in, Answer& /*out*/) override
  {
    request().sendError(tp::Error(tp::ErrorCode::Unsupported, "first"));
    tp::Deferred<Number, Answer> rest = request().defer();
    rest.sendError(tp::Error(tp::ErrorCode::AlreadyExists, "second"));
    rest.out().y.set(rest.in().x());
    if (!rest || !rest.send() || rest.cancelled() || in.x() < 0) {
      rest.fail(tp::InvalidArgument(rest.request().id()));
    }
    rest.finish();
  }
};

// Calls, and what a request and the context tell.
class Asking : public tp::Pipeline<Events, Heights> {
 public:
  void runPipeline(const Events& in, Heights& out) override
  {
    const tp::Model callee = request().model("heights");
    if (request().hasParameter("reload")) {
      callee.unload();
      callee.load();
    }
    tp::CallOptions options;
    options.requestId = "inner";
    options.priority = 1;
    tp::Future future = callee.infer({{"HITS", in.hits}}, options);
    future.wait();
    future.cancel();
    const tp::Result result = future.get();
    out.heights.assign(result.output<float, 2>("HEIGHTS"));

    tp::ResultStream stream =
        context().model("tokens").stream({{"COUNT", std::vector{2}, {1, 1}}});
    int responses = 0;
    while (const std::optional<tp::Result> each = stream.next()) {
      ++responses;
    }
    stream.cancel();

    context().setReady(callee.ready());
    const auto report = [this](const char* key, const auto& value) {
      request().setResponseParameter(key, value);
    };
    report("responses", responses);
    report("ready", context().ready());
    report("most", context().maxBatchSize());
    report("parameters", request().parameters().size());
    report("timeout", request().timeout().count());
    report("trace", request().traceContext());
    report("models", ++*models_);
    report("site", context().parameter("site", "unset"));
    report("run", context().parameter("run", 0));
    report("version", TRITON_PIPELINE_VERSION);
  }

 private:
  std::shared_ptr<int> models_ =
      context().shared<int>(tp::Scope::Process, [] { return 0; });
};

struct Mishap {
  tp::Input<tp::Bytes> what{"WHAT"};
};
struct Process {
  tp::Output<std::int64_t> pid{"PID"};
};

void misbehave(const Mishap& in, Process& out)
{
  if (in.what() == "abort") {
    std::abort();
  } else if (in.what() == "fatal") {
    throw tp::Fatal("beyond repair");
  } else if (in.what() == "hang") {
    sleep(60);
  }
  out.pid.set(getpid());
}

// Registered and compiled, but not loaded: they need a GPU.
void onAnyGpu(const tp::AnyDeviceInputs& in, tp::AnyDeviceOutputs& out)
{
  const tp::DeviceView<const float, 2> x = in[0].deviceView<float, 2>();
  const tp::DeviceView<float, 2> y =
      out[0].allocate(in[0].shape()).deviceView<float, 2>();
  if (x.slice(0).device() != y.device()) {
    throw tp::NoGpu("two devices");
  }
}

struct HitsOnGpu {
  tp::DeviceInput<float, N, 3> hits{"HITS"};
  tp::Input<std::int64_t, -1> offsets{"OFFSETS"};
};
struct RowsOnGpu {
  tp::DeviceOutput<float, -1, 3> first{"FIRST"};
  tp::DeviceOutput<float, N, 3> zeros{"ZEROS"};
  tp::DeviceOutput<float, -1, 3> appended{"APPENDED"};
};

void onGpu(const HitsOnGpu& in, RowsOnGpu& out)
{
  out.first.assignRows(tp::jagged(in.hits.rows<Hit>(), in.offsets)[0]);
  out.zeros.allocateRows<Hit>();
  out.appended.appender().push_back({1, 2, 3});
}

}  // namespace

TRITON_PIPELINE(Selecting)
TRITON_PIPELINE_FUNCTION(cluster)
TRITON_PIPELINE_FUNCTION(heights)
TRITON_PIPELINE(Engine)
TRITON_PIPELINE(Padding)
TRITON_PIPELINE_FUNCTION(addUp)
TRITON_PIPELINE(Generating)
TRITON_PIPELINE(Stumbling)
TRITON_PIPELINE(Asking)
TRITON_PIPELINE_FUNCTION(misbehave)
TRITON_PIPELINE_FUNCTION(onAnyGpu)
TRITON_PIPELINE_FUNCTION(onGpu)
