// tp::Runner's stand-ins, streams, sequences and metrics. The argument names
// one check.
#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include <thread>

#include "checks.h"

namespace {

using Ints = std::vector<int>;

struct Inputs {
  tp::Input<int, -1> x{"X"};
};
struct Outputs {
  tp::Output<int, -1> y{"Y"};
};

// Passes on each response of the model "callee".
class Relay : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (const tp::Result& each :
         context().model("callee").stream({{"X", in.x}})) {
      out.y.assign(each.output<int, 1>("Y"));
      send(out);
    }
  }
};

void forward(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  const tp::Model callee = context.model("callee");
  tp::CallOptions options;
  options.parameters = request.parameters();
  options.outputs = {"Y"};
  const tp::Result result = callee.infer({{"X", in.x}}, options).get();
  request.setResponseParameter("tensors", result.tensors().size());
  request.setResponseParameter("ready", callee.ready());
  out.y.assign(result.output<int, 1>("Y"));
}

class Sum : public tp::Pipeline<Inputs, Outputs> {
  void runBatch(const Calls& calls) override
  {
    const tp::Timer timer = context().timer("sum");
    context().gauge("batch").set(static_cast<double>(calls.size()));
    for (const auto& call : calls) {
      const tp::Sequence sequence = call.request.sequence();
      context()
          .counter("steps_total", "", {{"id", sequence.id().str()}})
          .increment();
      context().histogram("values", {1, 10}).observe(call.in.x(0));
      call.out.y.set(sequence.state<int>() += call.in.x(0));
    }
  }
};

class Later : public tp::DeferringPipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    finalizePipeline();
    worker_ = std::thread([handle = request().defer()]() mutable {
      handle.answer([&](const Inputs& in, Outputs& out) {
        for (const int value : in.x) {
          if (value < 0) {
            throw tp::InvalidArgument("below 0");
          }
          out.y.set(value);
          if (in.x.size() > 1) {
            handle.send();
          }
        }
      });
    });
  }

  void finalizePipeline() override
  {
    if (worker_.joinable()) {
      worker_.join();
    }
  }

  std::thread worker_;
};

tp::RunnerOptions optionsFor(const char* pipeline)
{
  tp::RunnerOptions options;
  options.pipeline = pipeline;
  return options;
}

Ints yOf(const std::vector<tp::Result>& results)
{
  Ints all;
  for (const tp::Result& result : results) {
    const auto y = result.output<int, 1>("Y");
    all.insert(all.end(), y.begin(), y.end());
  }
  return all;
}

bool fails(
    tp::ErrorCode code, std::string_view text,
    const std::function<void()>& work)
{
  try {
    work();
  } catch (const tp::Error& error) {
    std::puts(error.what());
    return error.code() == code &&
           std::string_view(error.what()).find(text) != std::string_view::npos;
  }
  return false;
}

void standIn()
{
  tp::RunnerOptions options = optionsFor("forward");
  options.models["callee"] = [](const tp::Arguments& given) -> tp::Tensors {
    TP_CHECK(given.options().outputs.size() == 1);
    const int sum = given.input<int, 1>("X")(0) + given.parameter<int>("add");
    return {{"Y", Ints{sum}}, {"UNWANTED", Ints{0}}};
  };
  tp::CallOptions call;
  call.parameters = {{"add", 2}};
  const tp::Result result = tp::Runner(options).run({{"X", Ints{40}}}, call);
  TP_CHECK(yOf({result}) == Ints{42});
  TP_CHECK(result.parameter<int>("tensors") == 1);
  TP_CHECK(result.parameter<bool>("ready"));
}

void failingStandIn()
{
  tp::RunnerOptions options = optionsFor("forward");
  const auto run = [&] { tp::Runner(options).run({{"X", Ints{1}}}); };
  TP_CHECK(fails(tp::ErrorCode::NotFound, "RunnerOptions::models", run));
  options.models["callee"] = [](const tp::Arguments&) -> tp::Tensors {
    throw tp::Error(tp::ErrorCode::Unavailable, "busy");
  };
  TP_CHECK(fails(tp::ErrorCode::Unavailable, "model \"callee\": busy", run));
  options.models["callee"] = [](const tp::Arguments&) -> tp::Tensors {
    return {{"Z", Ints{0}}};
  };
  TP_CHECK(fails(tp::ErrorCode::InvalidArgument, "no output \"Y\"", run));
  options.modelName = "callee";
  TP_CHECK(fails(tp::ErrorCode::Internal, "cannot call itself", run));
}

void streams()
{
  tp::RunnerOptions options = optionsFor("Relay");
  options.streamingModels["callee"] = [](const tp::Arguments& given) {
    std::vector<tp::Tensors> responses;
    for (const int value : given.input<int, 1>("X")) {
      responses.push_back({{"Y", Ints{value}}});
    }
    return responses;
  };
  tp::Runner runner(options);
  for (const Ints& x : {Ints{}, Ints{1}, Ints{1, 2, 3}}) {
    const std::vector<tp::Result> results = runner.stream({{"X", x}});
    TP_CHECK(results.size() == x.size() && yOf(results) == x);
  }
  TP_CHECK(fails(tp::ErrorCode::Internal, "Runner::stream", [&] {
    runner.run({{"X", Ints{1}}});
  }));
}

void deferring()
{
  tp::Runner runner(optionsFor("Later"));
  TP_CHECK(yOf({runner.run({{"X", Ints{7}}})}) == Ints{7});
  TP_CHECK(yOf(runner.stream({{"X", Ints{1, 2, 3}}})) == Ints{1, 2, 3});
  TP_CHECK(fails(tp::ErrorCode::InvalidArgument, "below 0", [&] {
    runner.stream({{"X", Ints{1, -1}}});
  }));
}

tp::Runner::Submission step(
    const tp::SequenceId& id, int value, std::string_view flag = "")
{
  tp::CallOptions options;
  options.sequenceId = id;
  options.sequenceStart = flag == "start";
  options.sequenceEnd = flag == "end";
  return {{{"X", Ints{value}}}, options};
}

Ints together(
    tp::Runner& runner, const std::vector<tp::Runner::Submission>& steps)
{
  std::vector<tp::Result> results;
  for (std::future<tp::Result>& future : runner.runTogether(steps)) {
    results.push_back(future.get());
  }
  return yOf(results);
}

void sequences()
{
  tp::Runner runner(optionsFor("Sum"));
  TP_CHECK(
      together(runner, {step(7, 1, "start"), step("7", 10, "start")}) ==
      Ints{1, 10});
  TP_CHECK(together(runner, {step("7", 10, "end"), step(7, 1)}) == Ints{20, 2});
  TP_CHECK(together(runner, {step(7, 5, "start")}) == Ints{5});
  TP_CHECK(fails(tp::ErrorCode::InvalidArgument, "start it again", [&] {
    together(runner, {step("7", 1)});
  }));
  TP_CHECK(fails(tp::ErrorCode::Internal, "CallOptions::sequenceId", [&] {
    runner.run({{"X", Ints{1}}});
  }));
}

void metrics()
{
  tp::Runner runner(optionsFor("Sum"));
  together(runner, {step("a", 1, "start")});
  together(runner, {step("a", 2), step("b", 30, "start")});
  TP_CHECK(runner.metric("steps_total", {{"id", "a"}}) == 2);
  TP_CHECK(runner.metric("steps_total", {{"id", "b"}}) == 1);
  TP_CHECK(runner.metric("batch") == 2);
  TP_CHECK(runner.metric("values") == 33);
  TP_CHECK(fails(tp::ErrorCode::NotFound, "steps_total", [&] {
    runner.metric("steps_total");
  }));
  const std::vector<tp::Runner::StageTime> stages = runner.stageTimes();
  TP_CHECK(stages.size() == 1 && stages[0].stage == "sum");
  TP_CHECK(stages[0].calls == 2 && stages[0].seconds > 0);
}

}  // namespace

TRITON_PIPELINE(Relay)
TRITON_PIPELINE_FUNCTION(forward)
TRITON_PIPELINE(Sum)
TRITON_PIPELINE(Later)

int main(int count, char** arguments)
{
  return runCheck(
      count, arguments,
      {{"stand_in", standIn},
       {"failing_stand_in", failingStandIn},
       {"streams", streams},
       {"deferring", deferring},
       {"sequences", sequences},
       {"metrics", metrics}});
}
