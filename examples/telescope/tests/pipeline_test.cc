// Runs the pipeline with no server, so functions stand in for the two models
// that it calls: ctest --test-dir build
#include <triton_pipeline/runner.h>

#include <cmath>

namespace tp = triton_pipeline;

namespace {

// Where a particle along the z axis crosses each plane, and one stray hit.
tp::Tensors clusters(const tp::Arguments& /*cells*/)
{
  const std::vector<float> centroids{256, 512, 259, 509, 100, 100, 254,
                                     518, 255, 508, 253, 519, 254, 503};
  const std::vector<std::int32_t> modules{0, 1, 1, 2, 3, 4, 5};
  return {{"CENTROIDS", centroids, {7, 2}}, {"MODULES", modules}};
}

tp::Tensors fit(const tp::Arguments& arguments)
{
  const auto hits = arguments.input<double, 3>("HITS");
  TP_CHECK(hits.extent(0) == 1 && hits.extent(1) == 6);
  for (std::size_t plane = 0; plane < 6; ++plane) {
    TP_CHECK(std::hypot(hits(0, plane, 0), hits(0, plane, 1)) < 0.02);
  }
  return {
      {"TRACKS", std::vector<double>(4), {1, 4}},
      {"CHI2", std::vector<double>{8}}};
}

void testTheHitsOfOneTrackReachTheFit()
{
  tp::RunnerOptions options;
  options.pipeline = "Tracking";
  options.modelDirectory = "model_repository/telescope";
  options.models = {{"pixels", clusters}, {"track_fit", fit}};
  tp::Runner runner(options);

  const tp::Result result = runner.run(
      {{"CELLS", std::vector<std::int32_t>{}, {0, 3}},
       {"ADC", std::vector<std::uint16_t>{}}});
  TP_CHECK(result.output<double, 1>("CHI2")(0) == 8);
  TP_CHECK(runner.metric("tracks_total") == 1);
}

}  // namespace

int main()
{
  return tp::runTest(testTheHitsOfOneTrackReachTheFit);
}
