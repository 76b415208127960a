// Series on Triton's metrics endpoint.
#include <map>
#include <mutex>

#include "hosts/triton/triton_host.h"
#include "services/metric_store.h"

namespace triton_pipeline::detail {
namespace {

// A weak function cannot be a template argument.
TRITONSERVER_Error* deleteArgs(TRITONSERVER_MetricArgs* args)
{
  return TRITONSERVER_MetricArgsDelete(args);
}

// Triton writes a help text as it comes, so it needs Prometheus's escapes.
std::string escapedHelp(std::string_view help)
{
  std::string escaped;
  for (const char letter : asOneLine(help)) {
    escaped.append(letter == '\\' ? 2 : 1, letter);
  }
  return escaped;
}

TRITONSERVER_MetricFamily* newFamily(const SeriesSpec& spec)
{
  constexpr TRITONSERVER_MetricKind kKinds[] = {
      TRITONSERVER_METRIC_KIND_COUNTER, TRITONSERVER_METRIC_KIND_GAUGE,
      TRITONSERVER_METRIC_KIND_HISTOGRAM};
  TRITONSERVER_MetricFamily* made = nullptr;
  check(TRITONSERVER_MetricFamilyNew(
      &made, kKinds[static_cast<int>(spec.kind)], spec.name.c_str(),
      escapedHelp(spec.help).c_str()));
  return made;
}

TRITONSERVER_Metric* newMetric(
    TRITONSERVER_MetricFamily* family, const SeriesSpec& spec)
{
  std::vector<Handle<TRITONSERVER_Parameter, TRITONSERVER_ParameterDelete>>
      owned(spec.labels.size());
  std::vector<const TRITONSERVER_Parameter*> labels(owned.size());
  for (std::size_t i = 0; i < owned.size(); ++i) {
    owned[i].reset(TRITONSERVER_ParameterNew(
        spec.labels[i].name.c_str(), TRITONSERVER_PARAMETER_STRING,
        asUtf8(spec.labels[i].value).c_str()));
    labels[i] = owned[i].get();
    if (labels[i] == nullptr) {
      raise({"Triton could not make the label ", spec.labels[i].name});
    }
  }
  TRITONSERVER_Metric* made = nullptr;
  if (spec.kind != MetricKind::Histogram) {
    check(TRITONSERVER_MetricNew(&made, family, labels.data(), labels.size()));
    return made;
  }
  TRITONSERVER_MetricArgs* args = nullptr;
  check(TRITONSERVER_MetricArgsNew(&args));
  const Handle<TRITONSERVER_MetricArgs, deleteArgs> ownedArgs(args);
  check(TRITONSERVER_MetricArgsSetHistogram(
      args, spec.buckets.data(), spec.buckets.size()));
  check(TRITONSERVER_MetricNewWithArgs(
      &made, family, labels.data(), labels.size(), args));
  return made;
}

// Nothing is ever deleted. Triton counts a series' users for each family
// object, not for the process, so a model that unloads would free the series
// under its reload from another copy of the library. Each load from a cloud
// repository is such a copy.
TRITONSERVER_Metric* lastingMetric(const SeriesSpec& spec)
{
  struct Known {
    std::mutex mutex;
    std::map<std::string, TRITONSERVER_MetricFamily*> families;
    std::map<std::string, TRITONSERVER_Metric*> metrics;
  };
  static auto* const known = new Known;

  const std::string name = concat({static_cast<int>(spec.kind), spec.name});
  const std::lock_guard lock(known->mutex);
  TRITONSERVER_MetricFamily*& family = known->families[name];
  TRITONSERVER_Metric*& metric = known->metrics[seriesKey(name, spec.labels)];
  if (family == nullptr) {
    family = newFamily(spec);
  }
  if (metric == nullptr) {
    metric = newMetric(family, spec);
  }
  return metric;
}

class PublishedSeries final : public Series {
 public:
  explicit PublishedSeries(const SeriesSpec& spec)
      : metric_(lastingMetric(spec))
  {
  }

  void add(double amount) override
  {
    check(TRITONSERVER_MetricIncrement(metric_, amount));
  }
  void set(double value) override
  {
    check(TRITONSERVER_MetricSet(metric_, value));
  }
  void observe(double value) override
  {
    check(TRITONSERVER_MetricObserve(metric_, value));
  }
  double value() const override
  {
    return get(TRITONSERVER_MetricValue, metric_);
  }

 private:
  TRITONSERVER_Metric* metric_;
};

// What is left of a histogram before 24.08: enough for a mean.
class SumAndCount final : public Series {
 public:
  explicit SumAndCount(const SeriesSpec& spec)
      : sum_(part(spec, "_sum")), count_(part(spec, "_count"))
  {
  }

  void observe(double value) override
  {
    sum_.add(value);
    count_.add(1);
  }

 private:
  // Gauges, because some scrapers add _total to the name of a counter.
  static SeriesSpec part(const SeriesSpec& whole, const char* suffix)
  {
    return {
        MetricKind::Gauge, whole.name + suffix, whole.help, whole.labels, {}};
  }

  PublishedSeries sum_;
  PublishedSeries count_;
};

}  // namespace

std::unique_ptr<Series> TritonHost::makeSeries(const SeriesSpec& spec)
{
  const auto warn = [&](const char* why) {
    log(LogLevel::Warning,
        concat({"metric \"", spec.name, "\": ", why}).c_str());
  };
  try {
    if (spec.kind == MetricKind::Histogram &&
        TRITONSERVER_MetricArgsNew == nullptr) {
      warn("buckets need Triton 24.08 or later; only _sum and _count are kept");
      return std::make_unique<SumAndCount>(spec);
    }
    return std::make_unique<PublishedSeries>(spec);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) {
      raise({"metric \"", spec.name, "\": ", error.what()});
    }
    warn("this server was built without metrics, so it is not published");
    return std::make_unique<Series>();
  }
}

}  // namespace triton_pipeline::detail
