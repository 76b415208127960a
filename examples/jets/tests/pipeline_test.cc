// Runs the pipeline with no server: ctest --test-dir build
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

namespace {

void testNeighboursMergeAndSoftParticlesStayOut()
{
  const std::vector<double> particles{
      -30, 0,  0, 30,  // alone
      40,  9,  0, 41,  // 0.22 in azimuth from the next
      50,  0,  0, 50,  //
      0,   -1, 0, 1,   // below the cut
  };
  tp::Runner runner;
  const tp::Result result = runner.run({{"PARTICLES", particles, {4, 4}}});

  const auto jets = result.output<double, 2>("JETS");
  TP_CHECK(jets.extent(0) == 2);
  TP_CHECK(jets(0, 0) == 90 && jets(0, 1) == 9 && jets(0, 3) == 91);
  const auto index = result.output<std::int32_t, 1>("JET_INDEX");
  TP_CHECK(index(0) == 1 && index(1) == 0 && index(2) == 0 && index(3) == -1);
}

}  // namespace

int main()
{
  return tp::runTest(testNeighboursMergeAndSoftParticlesStayOut);
}
