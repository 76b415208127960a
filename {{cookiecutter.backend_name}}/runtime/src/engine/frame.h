// One call of a pipeline: its Inputs and Outputs, their staging memory, and the
// requests that it answers. Frames are reused, so a warm call allocates
// nothing. A frame moves through these states:
//
//   Idle -> Running ----------------------> Ended -> Idle
//              '--> Deferred -> Waiting ----^
//                      '--------------------'
#pragma once

#include "engine/health.h"
#include "engine/input_slot.h"
#include "engine/output_slot.h"

namespace triton_pipeline::detail {

class FramePool;

struct FrameResources {
  const Registration& registration;
  const ModelConfig& config;
  Environment& environment;
  const Mover& mover;
  Health& health;
};

// Ends a request with its responses or its error, and its step of a sequence.
void finishRequest(Exchange& exchange, const Timing& timing) noexcept;

// The same for a request that does not get to run.
void rejectRequest(
    Exchange& exchange, const std::exception_ptr& error) noexcept;

class Frame final : public RequestGroup {
 public:
  Frame(const FrameResources& resources, FramePool& pool);

  // A call that may run again must not write into a response, because that
  // cannot be undone.
  void start(Exchanges exchanges, bool mayRunAgain, std::uint64_t time);

  // Before the pipeline is called, and after it has returned.
  void collectInputs();
  void checkCall();

  // Answers the requests, unless a claim keeps them open.
  void endCall(std::uint64_t time) noexcept;

  // Under the mutex. Gives the frame its first claim.
  void defer();
  // A Deferred is a claim, and so is each answer() that is running. The last to
  // go answers the requests: at once with `evenInCall`, or else after the call.
  void addClaim() noexcept;
  void dropClaim(bool evenInCall) noexcept;

  // Drops what the call wrote, so that its requests can run again. False where
  // it is too late for that.
  bool cancel() noexcept;

  // For the watchdog: ends the frame while the pipeline still runs. If true,
  // finishRequests() and release() must follow.
  bool takeOver() noexcept;
  void finishRequests(const Device& device) noexcept;

  // The call and each claim keep the frame out of its pool. After the last has
  // released it, the frame and even its instance may be gone.
  void release() noexcept;

  // The first error stands, unless a later one `overrides`. False where the
  // requests have ended already.
  bool fail(const std::exception_ptr& error, bool overrides = false) noexcept;
  void failLocked(
      const std::exception_ptr& error, bool overrides = false) noexcept;

  // Sends a response of a stream, or `failure` in its place. False once nobody
  // listens.
  bool send(const std::exception_ptr& failure);
  bool sendLocked(const std::exception_ptr& failure);

  void trimIfUnused() noexcept;

  const Members& members() const noexcept { return members_; }

  Timing timing;

 private:
  enum class State {
    Idle,
    Running,   // the pipeline's call will end it
    Deferred,  // in the call still, but a claim will end it
    Waiting,   // the call has returned
    Ended,
  };

  void end() noexcept;
  bool allFailed() noexcept;
  std::exception_ptr waitForReaders() noexcept;
  void clearOutputs() noexcept;

  // frame_responses.cc
  void answer(std::uint64_t computeEnd) noexcept;
  void writeResponses() noexcept;
  void sealOutputs();
  void requireOutputs();
  void timeResponse(bool isEmpty) noexcept;
  void deliver();
  void reportUnreadParameters();

  FramePool& pool_;
  const Device& device_;
  Health& health_;
  std::atomic<bool> wasDeferred_{false};
  Members members_;
  std::vector<InputSlot> inputs_;
  std::vector<OutputSlot> outputs_;
  OutputResources outputResources_;
  std::size_t responses_ = 0;  // of a stream, and when the last was sent
  std::uint64_t lastResponse_ = 0;

  State state_ = State::Idle;
  int claims_ = 0;
  std::atomic<int> users_{0};
  bool usedSinceTrim_ = false;
};

}  // namespace triton_pipeline::detail
