// Takes each request from its arrival to its end: admits it, groups it, calls
// the pipeline, runs it again alone if need be, and answers it.
#pragma once

#include "engine/watchdog.h"
#include "ports/instance.h"
#include "services/environment.h"
#include "services/sequences.h"

namespace triton_pipeline::detail {

class Scheduler {
 public:
  explicit Scheduler(const FrameResources& resources);

  Execution execute(PipelineBase& pipeline, Exchanges exchanges) noexcept;

  Frame& frameOwning(const void* outputs) { return frames_.owning(outputs); }

  // Waits for the deferred requests, and drops the sequences' state.
  void stop() noexcept;

  // A request exceeded max_request_seconds.
  bool timedOut() const noexcept { return watchdog_.timedOut(); }
  // The call that timed out has not returned.
  bool stillRunning() noexcept { return timedOut() && !frames_.allReturned(); }

 private:
  // Which request caused an error.
  enum class ErrorSource {
    ThisRequest,
    FoundByRerun,  // running each request alone will tell
    Unknown,
  };

  bool admit(Exchange& exchange, std::size_t batchSize) noexcept;
  void run(PipelineBase& pipeline, Exchanges group) noexcept;
  void prepareFrame(Exchanges exchanges, bool mayRunAgain) noexcept;
  std::exception_ptr call(PipelineBase& pipeline) noexcept;
  void invoke(PipelineBase& pipeline);
  void conclude(
      Frame& frame, const std::exception_ptr& error,
      ErrorSource source) noexcept;

  Environment& environment_;
  const ModelConfig& config_;
  Health& health_;
  FramePool frames_;
  Sequences sequences_;
  RequestQueue queue_;
  Watchdog watchdog_;

  Timing timing_;  // of the running batch
  std::vector<Frame*> inCall_;
  std::vector<RequestGroup*> groupsInCall_;  // the same, for a crash's report
  std::vector<std::uint64_t> initializedThreads_;
};

}  // namespace triton_pipeline::detail
