// Series on the server's metrics endpoint. Handles are cheap to copy, safe in
// any thread, and valid while the model is loaded.
#pragma once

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

// Adds the time until its end, or until stop(), to a stage's total.
class [[nodiscard]] Timer {
 public:
  explicit Timer(detail::Stage& stage);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { stop(); }

  void stop() noexcept;

 private:
  detail::Stage* stage_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace triton_pipeline
