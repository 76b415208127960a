// Runs one step with no server: ctest --test-dir build
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

void testABoxGivesWayToABetterOneOfItsClass()
{
  const std::vector<float> candidates{
      10, 10, 50,  50,  0.7F, 0,  // gives way to the next
      12, 10, 50,  50,  0.9F, 0,  //
      12, 10, 50,  170, 0.8F, 1,  // of another class, and over the lower edge
      90, 90, 120, 120, 0.1F, 0,  // too unlikely
  };
  tp::RunnerOptions options;
  options.modelDirectory = "model_repository/postprocess";
  tp::Runner runner(options);
  const tp::Result result = runner.run(
      {{"CANDIDATES", candidates, {1, 4, 6}},
       {"SIZE", std::vector<float>{640, 320}}});

  const auto boxes = result.output<float, 2>("BOXES");
  const std::vector<float> expected{24, 20, 100, 100, 24, 20, 100, 320};
  TP_CHECK(std::vector<float>(boxes.begin(), boxes.end()) == expected);
}

}  // namespace

int main()
{
  return tp::runTest(testABoxGivesWayToABetterOneOfItsClass);
}
