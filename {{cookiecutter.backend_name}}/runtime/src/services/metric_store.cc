#include "services/metric_store.h"

#include <algorithm>

#include "core/failure.h"
#include "core/text.h"
#include "device/cuda_api.h"
#include "services/request_group.h"

namespace triton_pipeline {
namespace detail {
namespace {

void checkMetricName(const std::string& name, const char* role)
{
  constexpr std::string_view kAllowed =
      "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (name.empty() || name.find_first_not_of(kAllowed) != std::string::npos ||
      kAllowed.find(name[0]) < 10 || name.compare(0, 2, "__") == 0) {
    raise(
        {role, " \"", name,
         "\": Prometheus allows letters, digits and _, and no digit or __ "
         "first, as in hits_total"});
  }
}

void checkSeries(const SeriesSpec& spec, const Labels& common)
{
  checkMetricName(spec.name, "metric");
  // It would be one series with Triton's own, which deletes it at an unload.
  if (spec.name.compare(0, 3, "nv_") == 0) {
    raise({"metric \"", spec.name, "\": nv_ is Triton's prefix; rename it"});
  }
  for (const Label& label : spec.labels) {
    checkMetricName(label.name, "label");
    const auto same = [&](const Label& own) { return own.name == label.name; };
    if (label.name == "le" || std::any_of(common.begin(), common.end(), same)) {
      raise({"label \"", label.name, "\" is set by the runtime; rename it"});
    }
  }
  const std::vector<double>& bounds = spec.buckets;
  for (std::size_t i = 1; i < bounds.size(); ++i) {
    if (!(bounds[i - 1] < bounds[i])) {
      raise({"histogram \"", spec.name, "\": its buckets must increase"});
    }
  }
}

// From 10 microseconds to 70 s, each at most 1.7 times the one before.
std::vector<double> stageBuckets()
{
  std::vector<double> buckets;
  for (std::int64_t unit = 1; unit <= 1'000'000; unit *= 10) {
    for (const std::int64_t step : {10, 15, 20, 30, 50, 70}) {
      buckets.push_back(static_cast<double>(step * unit) / 1e6);
    }
  }
  return buckets;
}

}  // namespace

std::string seriesKey(std::string_view name, const Labels& labels)
{
  std::map<std::string_view, std::string_view> sorted;
  for (const Label& label : labels) {
    sorted[label.name] = label.value;
  }
  std::string key(name);
  for (const auto& [label, value] : sorted) {
    key += concat({" ", label, "=", value.size(), ":", value});
  }
  return key;
}

Series& MetricStore::series(
    MetricKind kind, std::string_view name, std::string_view help,
    const Labels& labels, const std::vector<double>& buckets)
{
  const std::string key = seriesKey(name, labels);
  const std::lock_guard lock(mutex_);
  auto found = series_.find(key);
  if (found == series_.end()) {
    SeriesSpec spec{
        kind, std::string(name), std::string(help), labels, buckets};
    checkSeries(spec, common_);
    spec.labels.insert(spec.labels.end(), common_.begin(), common_.end());
    found =
        series_.emplace(key, Entry{spec.kind, host_.makeSeries(spec)}).first;
  } else if (found->second.kind != kind) {
    raise({"metric \"", name, "\" exists already, as another kind"});
  }
  return *found->second.series;
}

Stage& MetricStore::stage(std::string_view name)
{
  const std::lock_guard lock(mutex_);
  for (const std::unique_ptr<Stage>& known : stages_) {
    if (known->name == name) {
      return *known;
    }
  }
  const auto counter = [&](const char* metric, const char* help) {
    const Labels labels{{"stage", std::string(name)}};
    return &series(MetricKind::Counter, metric, help, labels);
  };
  Series* seconds =
      counter("pipeline_stage_seconds_total", "Time spent in a stage");
  Series* calls = counter("pipeline_stage_calls_total", "Runs of a stage");
  Series* durations = &series(
      MetricKind::Histogram, "pipeline_stage_duration_seconds",
      "Time of each run of a stage", {{"stage", std::string(name)}},
      stageBuckets());
  return *stages_.emplace_back(
      std::make_unique<Stage>(
          Stage{std::string(name), seconds, calls, durations}));
}

const Series* MetricStore::find(std::string_view name, const Labels& labels)
{
  const std::lock_guard lock(mutex_);
  const auto found = series_.find(seriesKey(name, labels));
  return found == series_.end() ? nullptr : found->second.series.get();
}

std::vector<Stage> MetricStore::stages()
{
  const std::lock_guard lock(mutex_);
  std::vector<Stage> all;
  all.reserve(stages_.size());
  for (const std::unique_ptr<Stage>& each : stages_) {
    all.push_back(*each);
  }
  return all;
}

Series& Metric::series() const
{
  if (series_ == nullptr) {
    raise({"this metric is empty; get one from context()"});
  }
  return *series_;
}

}  // namespace detail

void Counter::increment(double amount) const
{
  if (!(amount >= 0)) {
    detail::raise({"a counter only goes up; use a gauge"});
  }
  series().add(amount);
}

double Counter::value() const
{
  return series().value();
}

void Gauge::set(double value) const
{
  series().set(value);
}

void Gauge::increment(double amount) const
{
  series().add(amount);
}

double Gauge::value() const
{
  return series().value();
}

void Histogram::observe(double value) const
{
  series().observe(value);
}

Timer::Timer(detail::Stage& stage, std::vector<detail::RequestRef> traced)
    : stage_(&stage), traced_(std::move(traced)), start_(detail::nowNs())
{
  detail::pushProfilerRange(stage.name.c_str());
}

void Timer::stop() noexcept
{
  if (stage_ == nullptr) {
    return;
  }
  detail::popProfilerRange();
  const std::uint64_t end = detail::nowNs();
  const double seconds = static_cast<double>(end - start_) / 1e9;
  // A lost measurement is no reason to fail a request.
  detail::attempt([&] {
    stage_->seconds->add(seconds);
    stage_->calls->add(1);
    stage_->durations->observe(seconds);
    for (const detail::RequestRef& request : traced_) {
      if (const detail::LockedRequest group{request}) {
        for (detail::Exchange* exchange : group->exchanges()) {
          if (exchange->traced) {
            exchange->addSpan(stage_->name, start_, end);
          }
        }
      }
    }
  });
  stage_ = nullptr;
}

}  // namespace triton_pipeline
