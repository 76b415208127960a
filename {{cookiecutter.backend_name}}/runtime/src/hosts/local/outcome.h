// All that a request to a tp::Runner got, for run_pipeline and for comparing.
#pragma once

#include <triton_pipeline/runner.h>

namespace triton_pipeline::detail {

struct Outcome {
  std::vector<Result> results;
  std::exception_ptr error;  // in a stream, it came after the results

  // Throws the error, if there is one.
  std::vector<Result> take();
  std::string summary() const;
};

// The first way in which they differ, or "".
std::string differenceOf(
    const Outcome& got, const Outcome& expected, double tolerance);

struct RunnerAccess {
  // In batches, as runTogether does. A request is cancelled once it has had
  // `mostSteps` responses, or has been rescheduled that often.
  static std::vector<Outcome> run(
      Runner& runner, const std::vector<Runner::Submission>& requests,
      bool stream, std::size_t mostSteps);
};

}  // namespace triton_pipeline::detail
