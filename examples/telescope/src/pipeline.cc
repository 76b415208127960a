#include <triton_pipeline/pipeline.h>

#include "finder.h"
#include "geometry.h"

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;  // cells
constexpr auto M = tp::Dim<'M'>;  // tracks

struct Inputs {
  tp::Input<std::int32_t, N, 3> cells{"CELLS"};  // module, row, column
  tp::Input<std::uint16_t, N> adc{"ADC"};
};

struct Outputs {
  tp::Output<double, M, 4> tracks{"TRACKS"};  // x, y at z = 0; dx/dz, dy/dz
  tp::Output<double, M> chi2{"CHI2"};
};

using HitsByPlane = std::vector<std::vector<Point>>;

class Tracking : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    geometry_ = context().shared<const Geometry>(tp::Scope::Model, [this] {
      const std::string path = context().modelFile("geometry.txt");
      context().log().info("reading the geometry from ", path);
      return Geometry(path);
    });
    clusterer_ = context().parameter("clustering_model", "pixels");
    fitter_ = context().parameter("fit_model", "track_fit");
    cuts_.maxSlope = context().parameter("max_slope", 0.005);
    cuts_.road = context().parameter("road", 0.05);
    tracksFound_ = context().counter("tracks_total", "Tracks reconstructed");
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const tp::Result fitted = fit(find(locate(cluster(in))));
    out.tracks.assign(fitted.output<double, 2>("TRACKS"));
    const auto chi2 = out.chi2.assign(fitted.output<double, 1>("CHI2"));
    tracksFound_.increment(static_cast<double>(chi2.size()));
  }

 private:
  // The other model reads the client's tensors where they lie. An error of
  // its own comes out of get(), and goes on to the client.
  tp::Result cluster(const Inputs& in)
  {
    const tp::Timer timer = context().timer("cluster");
    const tp::Model model = context().model(clusterer_);
    return model.infer({{"CELLS", in.cells}, {"ADC", in.adc}}).get();
  }

  HitsByPlane locate(const tp::Result& clusters)
  {
    const tp::Timer timer = context().timer("locate");
    const auto centroids = clusters.output<float, 2>("CENTROIDS");
    const auto modules = clusters.output<std::int32_t, 1>("MODULES");
    HitsByPlane planes(geometry_->planeCount());
    for (std::size_t i = 0; i < modules.size(); ++i) {
      const Point hit =
          geometry_->locate(modules(i), centroids(i, 0), centroids(i, 1));
      planes[modules(i)].push_back(hit);
    }
    return planes;
  }

  std::vector<Point> find(const HitsByPlane& planes)
  {
    const tp::Timer timer = context().timer("find");
    return findTracks(planes, cuts_);
  }

  tp::Result fit(const std::vector<Point>& hits)
  {
    const tp::Timer timer = context().timer("fit");
    std::vector<double> values;
    for (const Point& hit : hits) {
      values.insert(values.end(), {hit.x, hit.y, hit.z});
    }
    const std::size_t planes = geometry_->planeCount();
    const tp::Shape shape{hits.size() / planes, planes, 3};
    const tp::Model model = context().model(fitter_);
    return model.infer({{"HITS", std::move(values), shape}}).get();
  }

  std::shared_ptr<const Geometry> geometry_;
  std::string clusterer_;
  std::string fitter_;
  FinderCuts cuts_{};
  tp::Counter tracksFound_;
};

}  // namespace

TRITON_PIPELINE(Tracking)
