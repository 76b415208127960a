#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

tp::RunnerOptions optionsFor(const char* pipeline)
{
  tp::RunnerOptions options;
  options.pipeline = pipeline;
  return options;
}

void testRun()
{
  tp::RunnerOptions options = optionsFor("firstColumn");
  options.parameters = {{"offset", 10}};
  const tp::Result result =
      tp::Runner(options).run({{"HITS", std::vector<float>{4, 0, 0}, {1, 3}}});
  TP_CHECK(result.has("LABELS") && result.shape("LABELS") == tp::Shape{1});
  TP_CHECK(result.output<std::int64_t, 1>("LABELS")(0) == 14);
}

void testStream()
{
  tp::RunnerOptions options = optionsFor("Counting");
  options.models["doubling"] = [](const tp::Arguments& given) -> tp::Tensors {
    return {{"OUTPUT0", given.input<std::int32_t, 1>("INPUT0")}};
  };
  tp::Runner runner(options);
  tp::CallOptions call;
  call.sequenceId = 7;
  call.sequenceStart = true;
  call.sequenceEnd = true;
  const std::vector<tp::Result> results =
      runner.stream({{"X", std::vector<std::int32_t>{1, 2}}}, call);
  TP_CHECK(results.at(0).output<std::int64_t, 1>("TOTAL")(0) == 103);
  TP_CHECK(results.at(0).parameter<bool>("last"));
  TP_CHECK(results.at(1).output<tp::Bytes, 1>("FACTS")(0) == "7");
  TP_CHECK(runner.metric("frozen_calls_total", {{"kind", "any"}}) == 1);
  TP_CHECK(runner.stageTimes().at(0).stage == "counting");
}

void testBatch()
{
  const tp::Tensors inputs = {{"X", std::vector<tp::Half>{1.5F}, {1, 1}}};
  auto futures = tp::Runner(optionsFor("Together")).runTogether({{inputs}, {}});
  const tp::Result first = futures.at(0).get();
  TP_CHECK(first.output<tp::BFloat16, 2>("Y")(0, 0) == 1.5F);
}

}  // namespace

int main()
{
  return tp::runTest([] {
    TP_CHECK(!tp::gpuAvailable());
    testRun();
    testStream();
    testBatch();
  });
}
