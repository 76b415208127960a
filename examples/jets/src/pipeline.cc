#include <triton_pipeline/pipeline.h>

#include <cmath>
#include <fastjet/ClusterSequence.hh>

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;

// A row of PARTICLES or of JETS, in GeV.
struct Momentum {
  double px, py, pz, e;
};

struct Inputs {
  tp::Input<double, N, 4> particles{"PARTICLES"};
};

struct Outputs {
  tp::Output<double, -1, 4> jets{"JETS"};             // by falling pt
  tp::Output<std::int32_t, N> jetIndex{"JET_INDEX"};  // -1: in no jet
};

struct Settings {
  std::string algorithm = "antikt";
  double radius = 0.4;
  double minPt = 20;
};

// The config and a request offer their parameters through the same calls.
template <typename Source>
Settings readSettings(const Source& source, const Settings& defaults)
{
  return {
      source.parameter("algorithm", defaults.algorithm),
      source.parameter("radius", defaults.radius),
      source.parameter("min_pt", defaults.minPt)};
}

fastjet::JetDefinition defineJets(const Settings& settings)
{
  if (!(settings.radius >= 0.01 && settings.radius <= 6)) {
    throw tp::InvalidArgument(
        "radius: expected 0.01 to 6, got " + std::to_string(settings.radius));
  }
  if (!(settings.minPt >= 0)) {
    throw tp::InvalidArgument(
        "min_pt: expected 0 or more, got " + std::to_string(settings.minPt));
  }
  if (settings.algorithm == "antikt") {
    return {fastjet::antikt_algorithm, settings.radius};
  }
  if (settings.algorithm == "kt") {
    return {fastjet::kt_algorithm, settings.radius};
  }
  if (settings.algorithm == "cambridge") {
    return {fastjet::cambridge_algorithm, settings.radius};
  }
  throw tp::InvalidArgument(
      "algorithm: expected antikt, kt or cambridge, got " + settings.algorithm);
}

// FastJet indexes its tiles by rapidity, so a NaN could crash the server.
bool isPhysical(const fastjet::PseudoJet& particle)
{
  constexpr double kLargest = 1e30;  // squares and their sums stay finite
  return particle.E() >= 0 && particle.E() < kLargest &&
         particle.modp2() < kLargest * kLargest &&
         std::isfinite(particle.rap());
}

std::vector<fastjet::PseudoJet> toParticles(tp::View<const Momentum, 1> rows)
{
  std::vector<fastjet::PseudoJet> particles;
  particles.reserve(rows.size());
  for (const auto& [px, py, pz, e] : rows) {
    particles.emplace_back(px, py, pz, e);
    if (!isPhysical(particles.back())) {
      throw tp::InvalidArgument(
          "PARTICLES: row " + std::to_string(particles.size() - 1) +
          " is not a finite px, py, pz, E with E >= 0 and a rapidity");
    }
  }
  return particles;
}

class JetClustering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    defaults_ = readSettings(context(), {});
    context().log().info(defineJets(defaults_).description());
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const Settings settings = readSettings(request(), defaults_);
    const fastjet::ClusterSequence clustering(
        toParticles(in.particles.rows<Momentum>()), defineJets(settings));
    const auto jets = sorted_by_pt(clustering.inclusive_jets(settings.minPt));

    auto momenta = out.jets.appender();
    for (const fastjet::PseudoJet& jet : jets) {
      momenta.push_back(Momentum{jet.px(), jet.py(), jet.pz(), jet.E()});
    }
    if (out.jetIndex.requested()) {
      out.jetIndex.assign(clustering.particle_jet_indices(jets));
    }
  }

 private:
  Settings defaults_;
};

}  // namespace

TRITON_PIPELINE(JetClustering)
