// tp::Runner serves the model's config. The argument names one check, which
// runs in a folder of its own.
#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include <fstream>
#include <limits>

#include "checks.h"

namespace {

struct Inputs {
  tp::Input<float, tp::Batch, -1> x{"X"};
};
struct Outputs {
  tp::Output<float, tp::Batch> y{"Y"};
};
using Scripted = ScriptedPipeline<Inputs, Outputs>;

tp::Tensors rows(std::size_t count)
{
  return {{"X", std::vector<float>(count), {count, 1}}};
}

tp::Runner configured(
    const std::string& config, const tp::RunnerOptions& options = {})
{
  std::ofstream("config.pbtxt") << config;
  return runnerOf("Scripted", options);
}

// Y is the same number in every row.
void answerWith(const std::function<float(Scripted&, const Inputs&)>& number)
{
  Scripted::script = [number](Scripted& self, const Inputs& in, Outputs& out) {
    out.y.assign(std::vector<float>(in.x.extent(0), number(self, in)));
  };
}

float yOf(const tp::Result& result)
{
  return result.output<float, 2>("Y")[0];
}

tp::RunnerOptions joining()
{
  tp::RunnerOptions options;
  options.parameters = {{"join_requests", true}};
  return options;
}

void limits()
{
  answerWith(
      [](Scripted& /*self*/, const Inputs& in) { return in.x.extent(0); });
  tp::Runner runner = configured("max_batch_size: 3", joining());
  TP_CHECK(
      failsWith("4 is over max_batch_size 3", [&] { runner.run(rows(4)); }));
  auto futures = runner.runTogether({{rows(1)}, {rows(2)}, {rows(2)}});
  TP_CHECK(yOf(futures[1].get()) == 3 && yOf(futures[2].get()) == 2);
  tp::RunnerOptions options;
  options.maxBatchSize = 4;
  TP_CHECK(yOf(configured("max_batch_size: 3", options).run(rows(4))) == 4);
}

void noConfig()
{
  answerWith(
      [](Scripted& /*self*/, const Inputs& in) { return in.x.extent(0); });
  tp::Runner runner = runnerOf("Scripted");
  TP_CHECK(yOf(runner.run(rows(8))) == 8);
  answerWith([](Scripted& self, const Inputs& /*in*/) {
    return self.context().maxBatchSize();
  });
  TP_CHECK(failsWith("8 is over max_batch_size 1; set RunnerOptions", [&] {
    runner.run(rows(8));
  }));
}

void parameters()
{
  answerWith([](Scripted& self, const Inputs& /*in*/) {
    return self.context().parameter<float>("cut");
  });
  const std::string config = R"(max_batch_size: 3
      parameters { key: "cut" value { string_value: "2" } }
      parameters { key: "dump_failed_requests" value { string_value: "/dev/null/no" } })";
  TP_CHECK(yOf(configured(config).run(rows(1))) == 2);
  tp::RunnerOptions options;
  options.parameters = {{"cut", 5}};
  TP_CHECK(yOf(configured(config, options).run(rows(1))) == 5);
  const std::string another =
      R"( parameters { key: "pipeline" value { string_value: "Another" } })";
  TP_CHECK(failsWith("needs the parameter", [&] {
    configured(config + another).run(rows(1));
  }));
}

void reshapes()
{
  answerWith(
      [](Scripted& /*self*/, const Inputs& in) { return in.x.extent(1); });
  tp::Runner runner = configured(R"(max_batch_size: 3
      input { name: "X" data_type: TYPE_FP32 dims: [2, 3] reshape { shape: [6] } }
      output { name: "Y" data_type: TYPE_FP32 dims: [1] reshape {} })");
  TP_CHECK(yOf(runner.run({{"X", std::vector<float>(6), {1, 2, 3}}})) == 6);
  TP_CHECK(yOf(runner.run({{"X", std::vector<float>(6), {1, 6}}})) == 6);
  TP_CHECK(failsWith("expected FP32 [batch,6]", [&] { runner.run(rows(1)); }));
}

void refusals()
{
  TP_CHECK(failsWith("set max_batch_size above 0", [] { configured(""); }));
  TP_CHECK(failsWith("config.pbtxt, line 2: expected a comma", [] {
    configured("max_batch_size: 1\ninput { dims: [1 2] }");
  }));
  TP_CHECK(failsWith(
      "byte-order mark", [] { configured("\xEF\xBB\xBFmax_batch_size: 1"); }));
  TP_CHECK(failsWith("end in CR", [] { configured("# a\rname: \"b\"\r"); }));
}

void compare(tp::Runner& runner)
{
  runner.checkTogetherEqualsAlone(
      {{runner.randomInputs(1)}, {runner.randomInputs(2)}});
}

void togetherAndAlone()
{
  tp::Runner runner = configured("max_batch_size: 8", joining());
  const auto differs = [&](const char* how) {
    return failsWith(how, [&] { compare(runner); });
  };
  answerWith([](Scripted& /*self*/, const Inputs& in) { return in.x(0, 0); });
  TP_CHECK(differs(
      "request 1 gets another answer in a batch than alone: output \"Y\" has "
      "0."));
  answerWith([](Scripted& /*self*/, const Inputs& in) {
    return 1 + 1e-7F * static_cast<float>(in.x.size());
  });
  compare(runner);
  answerWith([](Scripted& /*self*/, const Inputs& /*in*/) {
    return std::numeric_limits<float>::quiet_NaN();
  });
  compare(runner);
  answerWith([](Scripted& /*self*/, const Inputs& /*in*/) -> float {
    throw tp::Error("no geometry");
  });
  TP_CHECK(differs(
      "two requests that the pipeline answers; one got the error \"no "
      "geometry"));
}

}  // namespace

TRITON_PIPELINE(Scripted)

int main(int count, char** words)
{
  return runCheck(
      count, words,
      {{"limits", limits},
       {"no_config", noConfig},
       {"parameters", parameters},
       {"reshapes", reshapes},
       {"refusals", refusals},
       {"together_and_alone", togetherAndAlone}});
}
