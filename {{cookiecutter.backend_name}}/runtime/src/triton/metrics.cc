// Series on Triton's metrics endpoint.
#include <map>

#include "triton/triton_host.h"

namespace triton_pipeline::detail {
namespace {

using Family = std::shared_ptr<TRITONSERVER_MetricFamily>;

// Triton counts the users of a series within one family object only. With two,
// a model that unloads would delete the series that its reload is using.
Family sharedFamily(const SeriesSpec& spec)
{
  static std::mutex mutex;
  static std::map<std::string, Family::weak_type> families;
  constexpr TRITONSERVER_MetricKind kKinds[] = {
      TRITONSERVER_METRIC_KIND_COUNTER, TRITONSERVER_METRIC_KIND_GAUGE,
      TRITONSERVER_METRIC_KIND_HISTOGRAM};
  const int kind = static_cast<int>(spec.kind);

  const std::lock_guard lock(mutex);
  Family::weak_type& known = families[concat({kind, spec.name})];
  Family family = known.lock();
  if (!family) {
    TRITONSERVER_MetricFamily* made = nullptr;
    check(TRITONSERVER_MetricFamilyNew(
        &made, kKinds[kind], spec.name.c_str(), spec.help.c_str()));
    family.reset(made, DeleteWith<TRITONSERVER_MetricFamilyDelete>());
    known = family;
  }
  return family;
}

class PublishedSeries final : public Series {
 public:
  explicit PublishedSeries(const SeriesSpec& spec) : family_(sharedFamily(spec))
  {
    std::vector<Handle<TRITONSERVER_Parameter, TRITONSERVER_ParameterDelete>>
        owned(spec.labels.size());
    std::vector<const TRITONSERVER_Parameter*> labels(owned.size());
    for (std::size_t i = 0; i < owned.size(); ++i) {
      owned[i].reset(TRITONSERVER_ParameterNew(
          spec.labels[i].name.c_str(), TRITONSERVER_PARAMETER_STRING,
          spec.labels[i].value.c_str()));
      labels[i] = owned[i].get();
      if (labels[i] == nullptr) {
        raise({"Triton could not make the label ", spec.labels[i].name});
      }
    }
    TRITONSERVER_Metric* made = nullptr;
    if (spec.kind == MetricKind::Histogram) {
      TRITONSERVER_MetricArgs* args = nullptr;
      check(TRITONSERVER_MetricArgsNew(&args));
      const Handle<TRITONSERVER_MetricArgs, deleteArgs> ownedArgs(args);
      check(TRITONSERVER_MetricArgsSetHistogram(
          args, spec.buckets.data(), spec.buckets.size()));
      check(TRITONSERVER_MetricNewWithArgs(
          &made, family_.get(), labels.data(), labels.size(), args));
    } else {
      check(TRITONSERVER_MetricNew(
          &made, family_.get(), labels.data(), labels.size()));
    }
    metric_.reset(made);
  }

  void add(double amount) override
  {
    check(TRITONSERVER_MetricIncrement(metric_.get(), amount));
  }
  void set(double value) override
  {
    check(TRITONSERVER_MetricSet(metric_.get(), value));
  }
  void observe(double value) override
  {
    check(TRITONSERVER_MetricObserve(metric_.get(), value));
  }
  double value() const override
  {
    return get(TRITONSERVER_MetricValue, metric_.get());
  }

 private:
  // A weak function cannot be a template argument.
  static TRITONSERVER_Error* deleteArgs(TRITONSERVER_MetricArgs* args)
  {
    return TRITONSERVER_MetricArgsDelete(args);
  }

  Family family_;  // must outlive the metric
  Handle<TRITONSERVER_Metric, TRITONSERVER_MetricDelete> metric_;
};

// What is left of a histogram before 24.08: enough for a mean.
class SumAndCount final : public Series {
 public:
  explicit SumAndCount(const SeriesSpec& spec)
      : sum_(
            {MetricKind::Gauge,
             spec.name + "_sum",
             spec.help,
             spec.labels,
             {}}),
        count_(
            {MetricKind::Counter,
             spec.name + "_count",
             spec.help,
             spec.labels,
             {}})
  {
  }

  void observe(double value) override
  {
    sum_.add(value);
    count_.add(1);
  }

 private:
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
