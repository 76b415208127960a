// What all instances of one model have in common.
#pragma once

#include <atomic>
#include <optional>

#include "core/host.h"
#include "core/mover.h"
#include "core/text.h"
#include "services/sequences.h"
#include "services/shared_store.h"

namespace triton_pipeline::detail {

class Dumper;

// The model's config, in terms that owe nothing to Triton.
struct ModelSetup {
  std::string name;
  std::int64_t version = 1;
  std::string directory;
  std::string space;  // its namespace, where the server has them
  std::string configJson = "{}";
  Parameters parameters;
  Signature signature;
  std::size_t maxBatchSize = 0;
  bool ragged = false;
  bool streams = false;
  bool dynamicBatching = false;
  Pinning pinning;
  std::optional<SequencePolicy> sequences;
};

// The config parameters that the runtime reads itself.
struct Settings {
  std::optional<bool> joinRequests;
  bool exitOnFatal = false;
  std::size_t maxOutputBytes = std::size_t{2} << 30U;
  std::size_t maxDeferredRequests = 1024;
  std::size_t maxSequences = 65536;
};

class LoadedModel : public ParameterReader<LoadedModel> {
 public:
  LoadedModel(Host& host, ModelSetup setup);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  Host& host() const noexcept { return host_; }
  const ModelSetup& setup() const noexcept { return setup_; }
  const Settings& settings() const noexcept { return settings_; }
  MetricStore& metrics() noexcept { return metrics_; }
  SharedStore& shared() noexcept { return shared_; }
  Dumper* dumper() const noexcept { return dumper_.get(); }

  // Counts as reading it.
  const Parameter* findParameter(std::string_view key) const noexcept;

  // Once, warns of parameters that nothing has read: most are misspelt.
  void reportUnreadParameters() noexcept;

  // Whether requests that Triton batched may share a call of runPipeline.
  bool joins() const noexcept { return joins_.load(std::memory_order_relaxed); }
  void stopJoining(Pieces why) noexcept;

  void log(LogLevel level, Pieces line) const noexcept;

 private:
  void decideJoining();

  Host& host_;
  const ModelSetup setup_;
  mutable std::vector<std::atomic<bool>> read_;
  std::atomic<bool> reported_{false};
  std::atomic<bool> joins_{false};
  Settings settings_;
  MetricStore metrics_;
  SharedStore shared_;
  std::unique_ptr<Dumper> dumper_;
};

}  // namespace triton_pipeline::detail
