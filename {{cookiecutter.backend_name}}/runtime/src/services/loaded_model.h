// What all instances of one model have in common.
#pragma once

#include <atomic>

#include "core/text.h"
#include "model/config.h"
#include "ports/host.h"
#include "services/metric_store.h"
#include "services/request_keys.h"
#include "services/shared_store.h"

namespace triton_pipeline::detail {

class Dumper;

class LoadedModel {
 public:
  LoadedModel(Host& host, ModelConfig config);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;
  ~LoadedModel();

  Host& host() const noexcept { return host_; }
  const ModelConfig& config() const noexcept { return config_; }
  MetricStore& metrics() noexcept { return metrics_; }
  SharedStore& shared() noexcept { return shared_; }
  RequestKeys& requestKeys() noexcept { return requestKeys_; }
  Dumper* dumper() const noexcept { return dumper_.get(); }

  // Counts as reading it.
  const Parameter* findParameter(std::string_view key) const noexcept;

  // Once, warns of parameters that nothing has read: most are misspelt.
  void reportUnreadParameters() noexcept;

  // The config, for a pipeline that may size its buffers by max_batch_size.
  const ModelConfig& discloseBatchLimit() noexcept
  {
    disclosed_ = true;
    return config_;
  }
  bool batchLimitDisclosed() const noexcept { return disclosed_; }

  // Whether requests that Triton batched may share a call of runPipeline, or a
  // tensor of runPadded.
  bool joins() const noexcept { return joins_.load(std::memory_order_relaxed); }
  void stopJoining(Pieces why) noexcept;

  void log(LogLevel level, Pieces line) const noexcept;

 private:
  void decideJoining();

  Host& host_;
  const ModelConfig config_;
  mutable std::vector<std::atomic<bool>> read_;
  std::atomic<bool> reported_{false};
  std::atomic<bool> disclosed_{false};
  std::atomic<bool> joins_{false};
  MetricStore metrics_;
  SharedStore shared_;
  RequestKeys requestKeys_;
  std::unique_ptr<Dumper> dumper_;
};

}  // namespace triton_pipeline::detail
