// A model's metric series, made on first use.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>

#include "ports/host.h"

namespace triton_pipeline::detail {

// The same whatever the order of the labels.
std::string seriesKey(std::string_view name, const Labels& labels);

struct Stage {
  std::string name;
  Series* seconds;
  Series* calls;
  Series* durations;
};

class MetricStore {
 public:
  // `common` labels go on every series.
  MetricStore(Host& host, Labels common)
      : host_(host), common_(std::move(common))
  {
  }

  Series& series(
      MetricKind kind, std::string_view name, std::string_view help,
      const Labels& labels, const std::vector<double>& buckets = {});
  Stage& stage(std::string_view name);

  const Labels& commonLabels() const noexcept { return common_; }

  // Null where the pipeline has not made it.
  const Series* find(std::string_view name, const Labels& labels);
  std::vector<Stage> stages();

 private:
  struct Entry {
    MetricKind kind;
    std::unique_ptr<Series> series;
  };

  Host& host_;
  Labels common_;
  std::recursive_mutex mutex_;  // a stage makes its series
  std::map<std::string, Entry, std::less<>> series_;
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace triton_pipeline::detail
