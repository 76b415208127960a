// Runs the pipeline with no server: ctest --test-dir build
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

void testCornersTouchAndModulesDoNot()
{
  const std::vector<std::int32_t> cells{0, 4, 8, 0, 5, 9, 1, 5, 9};
  const std::vector<std::uint16_t> adc{30, 10, 7};
  tp::Runner runner;
  const tp::Result result =
      runner.run({{"CELLS", cells, {3, 3}}, {"ADC", adc}});

  const auto centroids = result.output<float, 2>("CENTROIDS");
  TP_CHECK(centroids.extent(0) == 2);
  TP_CHECK(centroids(0, 0) == 4.25F && centroids(0, 1) == 8.25F);
  TP_CHECK(centroids(1, 0) == 5 && centroids(1, 1) == 9);
}

}  // namespace

int main()
{
  return tp::runTest(testCornersTouchAndModulesDoNot);
}
