// Jet areas. FastJet places its ghosts with one generator for the whole
// process, so each event resets it, as code that runs one event at a time may.
#include <triton_pipeline/pipeline.h>

#include <cmath>
#include <fastjet/ClusterSequenceArea.hh>

namespace tp = triton_pipeline;

namespace {

struct Momentum {
  double px, py, pz, e;
};

struct Inputs {
  tp::Input<double, -1, 4> particles{"PARTICLES"};
};

struct Outputs {
  tp::Output<double, -1> areas{"AREAS"};
};

void findAreas(const Inputs& in, Outputs& out)
{
  std::vector<fastjet::PseudoJet> particles;
  for (const auto& [px, py, pz, e] : in.particles.rows<Momentum>()) {
    const fastjet::PseudoJet& added = particles.emplace_back(px, py, pz, e);
    if (!(e >= 0 && e < 1e9 && added.modp2() < 1e18 &&
          std::isfinite(added.rap()))) {
      throw tp::InvalidArgument("PARTICLES: expected finite momenta");
    }
  }
  fastjet::GhostedAreaSpec ghosts(2.5, 1, 0.05);
  ghosts.set_random_status({1, 2});
  const fastjet::ClusterSequenceArea clustering(
      particles, {fastjet::antikt_algorithm, 0.4},
      fastjet::AreaDefinition(fastjet::active_area, ghosts));
  auto areas = out.areas.appender();
  for (const fastjet::PseudoJet& jet :
       sorted_by_pt(clustering.inclusive_jets(1))) {
    areas.push_back(jet.area());
  }
}

}  // namespace

TRITON_PIPELINE_FUNCTION(findAreas)
