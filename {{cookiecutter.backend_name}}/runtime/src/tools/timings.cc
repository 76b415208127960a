#include "tools/timings.h"

#include <algorithm>
#include <cstdio>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

Json jsonNumber(double value)
{
  return {Json::Kind::Number, Parameter("", value).text()};
}

}  // namespace

Json reportTimings(
    double startUp, std::vector<double> runs, const Runner& runner)
{
  Json each;
  for (const double seconds : runs) {
    each.push(jsonNumber(seconds));
  }
  const auto middle = runs.begin() + static_cast<long>(runs.size() / 2);
  std::nth_element(runs.begin(), middle, runs.end());
  std::printf(
      "start-up %.3f ms; median of %zu run(s) %.3f ms\n", startUp * 1e3,
      runs.size(), *middle * 1e3);

  Json stages(Json::Kind::Object);
  for (const Runner::StageTime& time : runner.stageTimes()) {
    Json stage;
    stage.set("seconds", jsonNumber(time.seconds));
    stage.set("calls", jsonNumber(time.calls));
    stages.set(time.stage, std::move(stage));
    std::printf(
        "  %s: %.3f ms in %.0f call(s)\n", asOneLine(time.stage).c_str(),
        time.seconds * 1e3, time.calls);
  }
  Json timings;
  timings.set("format", Json::number(1));
  timings.set("initialize_seconds", jsonNumber(startUp));
  timings.set("run_seconds", std::move(each));
  timings.set("stages", std::move(stages));
  return timings;
}

}  // namespace triton_pipeline::detail
