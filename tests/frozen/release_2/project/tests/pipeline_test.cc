#include <triton_pipeline/runner.h>

#include <algorithm>

namespace tp = triton_pipeline;

namespace {

tp::RunnerOptions optionsFor(const std::string& model)
{
  tp::RunnerOptions options;
  options.modelDirectory = "model_repository/" + model;
  return options;
}

template <typename T>
bool holds(const tp::Result& result, const char* name, std::vector<T> expected)
{
  const auto values = result.tensor(name).values<T>();
  return std::equal(
      values.begin(), values.end(), expected.begin(), expected.end());
}

template <typename Work>
bool refuses(const char* naming, const Work& work)
{
  try {
    work();
  } catch (const tp::Error& error) {
    return std::string(error.what()).find(naming) != std::string::npos;
  }
  return false;
}

const tp::Tensor& twoHits()
{
  static const tp::Tensor hits(
      "HITS", std::vector<float>{1, 0, 0, 3, 4, 5}, {2, 3});
  return hits;
}

void testConfigs()
{
  tp::RunnerOptions options = optionsFor("frozen");
  const auto gives = [&options](std::vector<std::int64_t> labels) {
    return holds(
        tp::Runner(options).run({twoHits()}), "LABELS", std::move(labels));
  };
  TP_CHECK(gives({0, 1}));
  options.configFile = "model_repository/frozen/configs/loose.pbtxt";
  TP_CHECK(gives({1, 1}));
  options.configFile.clear();
  options.configJson = R"({"parameters": {"cut": {"string_value": "9"},
      "pipeline": {"string_value": "Selecting"}}})";
  options.modelName = "renamed";
  options.modelVersion = 2;
  options.device = tp::kHost;
  options.verbose = true;
  TP_CHECK(gives({0, 0}));
}

// A setting that was no longer read would take any value.
void testSettings()
{
  for (const char* key :
       {"allow_response_cache", "dump_limit_bytes", "exit_on_fatal",
        "join_requests", "max_deferred_requests", "max_output_bytes",
        "max_request_seconds", "max_sequences", "report_crashes"}) {
    tp::RunnerOptions options = optionsFor("frozen");
    options.parameters = {{key, "nonsense"}};
    TP_CHECK(refuses(key, [&] { const tp::Runner runner(options); }));
  }
}

void testTogether()
{
  tp::RunnerOptions options = optionsFor("heights");
  options.maxBatchSize = 2;
  tp::Runner runner(options);
  const tp::Tensors first = runner.randomInputs(1);
  TP_CHECK(first.at(0).shape() == tp::Shape{1, 4, 3});
  runner.checkTogetherEqualsAlone({{first}, {runner.randomInputs(2)}});
  runner.checkTogetherEqualsAlone({{first}, {runner.randomInputs(3)}}, 0);
  TP_CHECK(refuses("max_batch_size", [&] {
    runner.run({{"HITS", std::vector<float>(9), {3, 1, 3}}});
  }));
}

void testPadding()
{
  tp::Runner runner(optionsFor("padding"));
  const tp::Runner::Submission brief = {{{"IDS", std::vector{7}, {1, 1}}}};
  const tp::Runner::Submission full = {{{"IDS", std::vector{8, 9}, {1, 2}}}};
  auto futures = runner.runTogether({brief, full});
  TP_CHECK(holds<int>(futures.at(0).get(), "COPY", {7}));
  TP_CHECK(holds<int>(futures.at(1).get(), "COPY", {8, 9}));
  TP_CHECK(runner.metric("frozen_runs_total") == 1);
}

void testImplicitState()
{
  tp::Runner runner(optionsFor("sums"));
  tp::CallOptions step;
  step.sequenceId = "run 7";
  TP_CHECK(step.sequenceId.isString() && step.sequenceId.text() == "run 7");
  step.sequenceStart = true;
  TP_CHECK(!runner.run({{"X", std::vector{1.0F}}}, step).has("TOTAL"));
  step.sequenceStart = false;
  step.sequenceEnd = true;
  TP_CHECK(
      holds<float>(runner.run({{"X", std::vector{2.0F}}}, step), "TOTAL", {3}));
}

void testErrorsInAStream()
{
  tp::RunnerOptions options;
  options.pipeline = "Stumbling";
  const auto results = tp::Runner(options).stream({{"X", std::vector{5}}});
  const std::optional<tp::Error>& first = results.at(0).error();
  const std::optional<tp::Error>& second = results.at(1).error();
  TP_CHECK(first && first->code() == tp::ErrorCode::Unsupported);
  TP_CHECK(second && second->what() == std::string("second"));
  TP_CHECK(!results.at(2).error() && holds<int>(results.at(2), "Y", {5}));
}

void testStandIns()
{
  tp::RunnerOptions options = optionsFor("asking");
  options.models["heights"] = [](const tp::Arguments& given) {
    TP_CHECK(given.options().requestId == "inner");
    return tp::Tensors{{"HEIGHTS", std::vector<float>{6, 7}, {1, 2}}};
  };
  options.streamingModels["tokens"] = [](const tp::Arguments& given) {
    return std::vector<tp::Tensors>(3, {{"TOKEN", given.tensor("COUNT")}});
  };
  const tp::Result result =
      tp::Runner(options).run({{"HITS", twoHits().values<float>(), {1, 2, 3}}});
  TP_CHECK(holds<float>(result, "HEIGHTS", {6, 7}));
  TP_CHECK(result.parameter<int>("responses") == 3);
}

void testFatal()
{
  tp::Runner runner(optionsFor("mishaps"));
  const auto ask = [&runner](const std::string& what) {
    return [&runner, what] { runner.run({{"WHAT", std::vector{what}}}); };
  };
  TP_CHECK(refuses("beyond repair", ask("fatal")));
  TP_CHECK(refuses("beyond repair", ask("nothing")));
}

// CMakeLists.txt asks for C++20; clang-tidy reads this file as C++17.
void testSpan()
{
#if __cplusplus > 201703L
  const std::span<const float> all = twoHits().view<float, 2>();
  TP_CHECK(all.size() == 6 && all.back() == 5);
#endif
}

}  // namespace

int main()
{
  return tp::runTest([] {
    testConfigs();
    testSettings();
    testTogether();
    testPadding();
    testImplicitState();
    testErrorsInAStream();
    testStandIns();
    testFatal();
    testSpan();
  });
}
