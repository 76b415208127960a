#include <triton_pipeline/pipeline.h>

#include "finder.h"

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;

struct Inputs {
  tp::Input<std::int64_t, N, 4> cells{"CELLS"};
  tp::Input<float, N, 2> positions{"POSITIONS"};
};

// Track i has the ids from HITS[OFFSETS[i]] up to HITS[OFFSETS[i + 1]].
struct Outputs {
  tp::Output<float, -1, 8> tracks{"TRACKS"};
  tp::Output<std::int64_t, -1> hits{"HITS"};
  tp::Output<std::int64_t, -1> offsets{"OFFSETS"};
};

Hit toHit(const Cell& cell, const Position& position)
{
  if (cell.layer < 0 || !std::isfinite(position.x + position.y)) {
    throw tp::InvalidArgument(
        "hit " + std::to_string(cell.id) +
        ": expected a layer of 0 or more, and a finite position");
  }
  return {cell, position};
}

class TrackFinder : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const auto cells = in.cells.rows<Cell>();
    const auto positions = in.positions.rows<Position>();
    Hits hits(cells.size());
    std::transform(
        cells.begin(), cells.end(), positions.begin(), hits.begin(), toHit);

    const std::vector<Hits> tracks = findTracks(std::move(hits), road_);
    auto fits = out.tracks.appender();
    for (const Hits& track : tracks) {
      fits.push_back(fit(track));
    }
    tp::assignJagged(out.hits, out.offsets, tracks, idsOf);
  }

 private:
  float road_ = context().parameter("road", 0.1F);  // in mm
};

}  // namespace

TRITON_PIPELINE(TrackFinder)
