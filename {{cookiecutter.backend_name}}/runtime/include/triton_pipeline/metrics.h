// Series on the server's metrics endpoint. Handles are cheap to copy, safe in
// any thread, and valid while the model is loaded.
#pragma once

#include <triton_pipeline/request_ref.h>

#include <chrono>
#include <string>
#include <vector>

namespace triton_pipeline {

struct Label {
  std::string name;
  std::string value;
};
using Labels = std::vector<Label>;

namespace detail {

class Series;
struct Stage;

class Metric {
 public:
  Metric() = default;
  explicit Metric(Series& series) : series_(&series) {}

 protected:
  Series& series() const;

 private:
  Series* series_ = nullptr;
};

}  // namespace detail

class Counter : public detail::Metric {
 public:
  using Metric::Metric;
  void increment(double amount = 1) const;
  double value() const;
};

class Gauge : public detail::Metric {
 public:
  using Metric::Metric;
  void set(double value) const;
  void increment(double amount = 1) const;
  double value() const;
};

class Histogram : public detail::Metric {
 public:
  using Metric::Metric;
  void observe(double value) const;
};

// Times a stage until its end, or until stop(), for the metrics and the traces.
class [[nodiscard]] Timer {
 public:
  Timer(detail::Stage& stage, std::vector<detail::RequestRef> traced);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  void stop() noexcept;

 private:
  detail::Stage* stage_;
  std::vector<detail::RequestRef> traced_;
  std::uint64_t start_;
};

}  // namespace triton_pipeline
