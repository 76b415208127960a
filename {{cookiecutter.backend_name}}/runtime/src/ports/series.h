// One series of a metric, as a host keeps it.
#pragma once

#include <triton_pipeline/metrics.h>

#include <atomic>

namespace triton_pipeline::detail {

enum class MetricKind { Counter, Gauge, Histogram };

struct SeriesSpec {
  MetricKind kind;
  std::string name;
  std::string help;
  Labels labels;
  std::vector<double> buckets;
};

// This one only keeps its value; Triton's publishes it.
class Series {
 public:
  Series() = default;
  Series(const Series&) = delete;
  Series& operator=(const Series&) = delete;
  virtual ~Series() = default;

  virtual void add(double amount)
  {
    double seen = value_;
    while (!value_.compare_exchange_weak(seen, seen + amount)) {
    }
  }
  virtual void set(double value) { value_ = value; }
  virtual void observe(double value) { add(value); }
  virtual double value() const { return value_; }

 private:
  std::atomic<double> value_{0};
};

}  // namespace triton_pipeline::detail
