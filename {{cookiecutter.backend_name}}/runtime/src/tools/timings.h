// How long run_pipeline's start-up, runs and stages took.
#pragma once

#include <triton_pipeline/runner.h>

#include <chrono>

#include "core/json.h"

namespace triton_pipeline::detail {

template <typename Work>
double secondsFor(Work work)
{
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// Gives what it has printed, for timings.json.
Json reportTimings(
    double startUp, std::vector<double> runs, const Runner& runner);

}  // namespace triton_pipeline::detail
