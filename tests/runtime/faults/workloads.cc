// One pipeline for each way of serving. They double X, and refuse a negative.
#include <triton_pipeline/pipeline.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

namespace tp = triton_pipeline;

namespace {

template <typename T, std::int64_t... Dims>
struct InputsOf {
  tp::Input<T, Dims...> x{"X"};
};
template <typename T, std::int64_t... Dims>
struct OutputsOf {
  tp::Output<T, Dims...> y{"Y"};
};
using Inputs = InputsOf<std::int32_t, -1>;
using Outputs = OutputsOf<std::int32_t, -1>;
using Rows = InputsOf<std::int32_t, tp::Batch, -1>;
using RowOutputs = OutputsOf<std::int32_t, tp::Batch, -1>;

std::int32_t doubled(std::int32_t value)
{
  if (value < 0) {
    throw tp::InvalidArgument("the pipeline takes no negative numbers");
  }
  return 2 * value;
}

void plain(const Inputs& in, Outputs& out)
{
  const auto y = out.y.allocate(in.x.size());
  std::transform(in.x.begin(), in.x.end(), y.begin(), doubled);
}

void joined(const Rows& in, RowOutputs& out)
{
  const auto y = out.y.allocate(in.x.extent(1));
  std::transform(in.x.begin(), in.x.end(), y.begin(), doubled);
}

void words(const InputsOf<tp::Bytes, -1>& in, OutputsOf<tp::Bytes, -1>& out)
{
  const auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (in.x(i).find('-') != std::string_view::npos) {
      doubled(-1);
    }
    y(i).append(in.x(i)).append(in.x(i));
  }
}

// Y is the total so far.
void sum(const Inputs& in, Outputs& out, tp::Context& context)
{
  auto& total = context.request().sequence().state<std::int32_t>();
  total += doubled(in.x(0));
  out.y.assign({total});
}

struct CarryingInputs : Inputs {
  tp::Input<std::int32_t> total{"TOTAL"};
  tp::Input<std::uint64_t> id{"ID"};
};
struct CarryingOutputs {
  tp::Output<std::int64_t, -1> y{"Y"};
  tp::Output<std::int32_t> total{"NEXT_TOTAL"};
};

// The same, with an implicit state and an appended row.
void carry(const CarryingInputs& in, CarryingOutputs& out)
{
  const std::int32_t total = in.total() + doubled(in.x(0));
  out.total.set(total);
  out.y.appender().push_back(total);
}

// One step for each element.
void iterate(const Inputs& in, Outputs& out, tp::Context& context)
{
  auto& next = context.request().sequence().state<std::size_t>();
  out.y.assign({doubled(in.x(next++))});
  if (next < in.x.size()) {
    context.request().reschedule();
  }
}

class Together : public tp::Pipeline<Rows, RowOutputs> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      joined(call.in, call.out);
    }
  }
};

// One response for each element. At a 0 it waits a while to be cancelled.
class Stream : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (const std::int32_t value : in.x) {
      for (int i = 0; value == 0 && i < 2000 && !request().cancelled(); ++i) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      out.y.assign({doubled(value)});
      if (!send(out)) {
        return;
      }
    }
  }
};

class Later : public tp::DeferringPipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    worker_ = std::thread([this] {
      while (auto job = next()) {
        job.answer(plain);
      }
    });
  }

  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    auto job = request().defer();
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    changed_.notify_one();
  }

  void finalizePipeline() override
  {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
    worker_.join();
  }

 private:
  using Job = tp::Deferred<Inputs, Outputs>;

  Job next()
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !jobs_.empty(); });
    Job job;
    if (!jobs_.empty()) {
      job = std::move(jobs_.front());
      jobs_.pop_front();
    }
    return job;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> jobs_;
  bool closed_ = false;
  std::thread worker_;
};

// Uses metrics, a shared object, the log, and all that a request can tell.
class Services : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    const std::string& name = context().modelName();
    calls_ = context().counter(name + "_calls", "Calls of the pipeline");
    sizes_ = context().histogram(name + "_sizes", {1, 10}, "Elements in X");
    greeting_ = context().shared<std::string>(tp::Scope::Model, [] {
      return std::string("too long to fit inside a std::string");
    });
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const tp::Timer timer = context().timer("doubling");
    calls_.increment();
    sizes_.observe(static_cast<double>(in.x.size()));
    context().gauge("workload_seen").set(calls_.value());
    context().log().info(
        *greeting_, request().id(), request().timeout().count(),
        request().traceContext());
    request().setResponseParameter("text", *greeting_);
    request().setResponseParameter("count", request().parameters().size());
    request().setResponseParameter("flag", true);
    request().setResponseParameter("real", 0.5);
    plain(in, out);
  }

 private:
  tp::Counter calls_;
  tp::Histogram sizes_;
  std::shared_ptr<std::string> greeting_;
};

void call(const Inputs& in, Outputs& out, tp::Context& context)
{
  tp::CallOptions options;
  options.outputs = {"Y"};
  options.parameters = {{"a", "text"}, {"b", 1}, {"c", true}, {"d", 0.5}};
  const tp::Result result =
      context.model("services").infer({{"X", in.x}}, options).get();
  out.y.assign(result.output<std::int32_t, 1>("Y"));
}

// Stops listening early, while the callee waits at the 0 that is appended.
void callStream(const Inputs& in, Outputs& out, tp::Context& context)
{
  std::vector<std::int32_t> x(in.x.begin(), in.x.end());
  x.push_back(0);
  tp::ResultStream results = context.model("stream").stream({{"X", x}});
  for (std::int32_t& y : out.y.allocate(in.x.size())) {
    const tp::Result result = results.next().value_or(tp::Result());
    y = result.output<std::int32_t, 1>("Y")(0);
  }
}

// A whole sequence for each element, under ids of both kinds.
void callSequence(const Inputs& in, Outputs& out, tp::Context& context)
{
  const auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    tp::CallOptions options;
    options.sequenceId = i == 0 ? tp::SequenceId("first") : tp::SequenceId(i);
    options.sequenceStart = options.sequenceEnd = true;
    options.timeout = std::chrono::minutes(1);
    const tp::Result result = context.model("sequence")
                                  .infer({{"X", std::vector{in.x(i)}}}, options)
                                  .get();
    y(i) = result.output<std::int32_t, 1>("Y")(0);
  }
}

void control(const Inputs& in, Outputs& out, tp::Context& context)
{
  if (!context.model("plain").ready()) {
    throw tp::Error("not ready");
  }
  context.model("plain").load();
  context.model("never_loaded").unload();
  try {
    context.model("never_loaded").infer({{"X", in.x}}).get();
  } catch (const tp::Error& error) {
    if (error.code() != tp::ErrorCode::NotFound) {
      throw;
    }
  }
  plain(in, out);
}

}  // namespace

TRITON_PIPELINE_FUNCTION(plain)
TRITON_PIPELINE_FUNCTION(joined)
TRITON_PIPELINE_FUNCTION(words)
TRITON_PIPELINE_FUNCTION(sum)
TRITON_PIPELINE_FUNCTION(carry)
TRITON_PIPELINE_FUNCTION(iterate)
TRITON_PIPELINE_FUNCTION(call)
TRITON_PIPELINE_FUNCTION(callStream)
TRITON_PIPELINE_FUNCTION(callSequence)
TRITON_PIPELINE_FUNCTION(control)
TRITON_PIPELINE(Together)
TRITON_PIPELINE(Stream)
TRITON_PIPELINE(Later)
TRITON_PIPELINE(Services)
