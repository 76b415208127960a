// Takes each request from its arrival to its end: admits it, groups it, calls
// the pipeline, runs it again alone if need be, and answers it.
#pragma once

#include "engine/frame_pool.h"
#include "engine/ticker.h"
#include "ports/instance.h"
#include "services/environment.h"
#include "services/sequences.h"

namespace triton_pipeline::detail {

class Scheduler {
 public:
  explicit Scheduler(const FrameResources& resources);

  Execution execute(PipelineBase& pipeline, Exchanges exchanges) noexcept;

  // For tp::Deferred. The frame that defer() gives has one claim.
  Frame& defer(const RequestRef& request);
  void unclaim(Frame& frame, bool evenInCall) noexcept;

  Frame& frameOwning(const void* outputs) { return frames_.owning(outputs); }

  // Waits for the deferred requests, and drops the sequences' state.
  void stop() noexcept;

  // Whether max_request_seconds has ended this instance, and whether the
  // pipeline is at it still.
  bool gaveUp() const noexcept { return gaveUp_; }
  bool stuck() noexcept { return gaveUp_ && !frames_.allReturned(); }

 private:
  // Whose fault an error of a call is taken to be.
  struct Blame {
    bool repeatable;  // unknown, but running each alone will tell
    bool certain;     // this frame's, whatever error it had before
  };

  void runLone(PipelineBase& pipeline, Exchange* exchange) noexcept;
  void runMany(PipelineBase& pipeline, Exchanges exchanges) noexcept;
  bool admit(Exchange& exchange) noexcept;
  void read(Exchange& exchange) const;
  Exchanges takeGroup() noexcept;
  void run(PipelineBase& pipeline, Exchanges group) noexcept;
  Frame* start(Exchanges exchanges, bool repeatable) noexcept;
  std::exception_ptr call(PipelineBase& pipeline) noexcept;
  template <typename Invoke>
  void runUserCode(
      PipelineBase& pipeline, const char* stage, RequestGroup* const* groups,
      std::size_t count, Invoke invoke);
  void endCall() noexcept;
  void initializeThread(
      PipelineBase& pipeline, RequestGroup* const* groups, std::size_t count);
  Exchange** conclude(
      Frame& frame, const std::exception_ptr& error, Blame blame,
      Exchange** again) noexcept;
  void answer(Frame& frame) noexcept;
  void finishRequests(Frame& frame, const Device& device) noexcept;
  void finishRequest(
      Exchange& exchange, const Timing& timing, const Device& device) noexcept;
  void giveUpIfOverdue();
  void reportHang(Frame& frame, bool seized, const char* cause) const;
  void leave(Frame& frame) noexcept;
  void turnAway(Exchange& exchange, const std::exception_ptr& error) noexcept;

  Environment& environment_;
  LoadedModel& model_;
  const ModelConfig& config_;
  const Device& device_;
  CurrentRequest& current_;
  Health& health_;
  FramePool frames_;
  Sequences sequences_;

  // No request outlasts its call, has a sequence, or goes to runBatch.
  const bool simple_;

  Execution execution_;
  std::size_t executions_ = 0;
  // The batch's requests that await their call; the first `alone_` are reruns.
  Exchange** next_ = nullptr;
  Exchange** last_ = nullptr;
  std::size_t alone_ = 0;
  std::vector<Frame*> inCall_;
  std::vector<RequestGroup*> groupsInCall_;  // the same, for a crash's report
  std::atomic<std::size_t> deferred_{0};
  std::vector<std::uint64_t> threads_;  // those that have been initialized
  std::uint64_t lastThread_ = 0;

  // With max_request_seconds, execute() holds it, except in the user's code.
  std::mutex watched_;
  std::atomic<bool> gaveUp_{false};
  std::unique_ptr<Ticker> watchdog_;
};

}  // namespace triton_pipeline::detail
