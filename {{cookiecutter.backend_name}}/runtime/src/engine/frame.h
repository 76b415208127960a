// One call of a pipeline: its Inputs and Outputs, their staging memory, and the
// requests that it answers. Frames are reused, so a warm call allocates
// nothing. The scheduler moves a frame through its states:
//
//   Idle -> Running ----------------------> Ended -> Idle
//              '--> Deferred -> Waiting ----^
//                      '--------------------'
#pragma once

#include "engine/health.h"
#include "engine/input_slot.h"
#include "engine/output_slot.h"

namespace triton_pipeline::detail {

struct FrameResources {
  const Registration& registration;
  const ModelConfig& config;
  Environment& environment;  // only handed on, to the request's model calls
  const Mover& mover;
  Health& health;
};

class Frame final : public RequestGroup {
 public:
  explicit Frame(const FrameResources& resources);

  // A call that may be repeated must not write into a response, because that
  // cannot be undone.
  void start(Exchanges exchanges, bool repeatable, std::uint64_t time);

  // Before and after the pipeline is called.
  void collectInputs();
  void checkCall();

  // Under the mutex. Gives the frame its first claim.
  void defer();
  // A Deferred is a claim, and so is each answer() that is running.
  void claim() noexcept;

  // Each of these is true where it has ended the frame. The caller then has it
  // to itself, and owes the requests their answer, or another run.
  bool returnFromCall() noexcept;
  bool unclaim(bool evenInCall) noexcept;
  bool withdraw() noexcept;
  bool seize() noexcept;  // from a pipeline that hangs; leave() must follow

  // The call and each claim keep the frame out of its pool. True for the last.
  bool leave() noexcept { return --users_ == 0; }

  // The first error stands, unless a later one `overrides`. False where the
  // requests have ended already.
  bool fail(const std::exception_ptr& error, bool overrides = false) noexcept;
  void failLocked(
      const std::exception_ptr& error, bool overrides = false) noexcept;

  // Sends a response of a stream, or `failure` in its place. False once nobody
  // listens.
  bool send(const std::exception_ptr& failure);
  bool sendLocked(const std::exception_ptr& failure);

  // For an ended frame: gives each request its outputs or its error. Afterwards
  // nothing uses the requests' memory.
  void writeResponses() noexcept;

  // Makes it Idle.
  void reset() noexcept;
  void trimIfUnused() noexcept;

  const Members& members() const noexcept { return members_; }
  bool wasDeferred() const noexcept { return wasDeferred_; }
  const OutputSlot* ambiguousOutput() const noexcept;

  Timing timing;

 private:
  enum class State {
    Idle,
    Running,   // the pipeline's call will end it
    Deferred,  // in the call still, but a claim will end it
    Waiting,   // the call has returned
    Ended,
  };

  void finishInputs();
  void checkDevice() const;
  void checkSplitting();
  void completeResponses() noexcept;
  void end() noexcept;
  bool allFailed() noexcept;
  void sealOutputs();
  void requireOutputs();
  void timeResponse(bool isEmpty) noexcept;
  void deliver();
  std::exception_ptr waitForReaders() noexcept;
  void clearOutputs() noexcept;

  const Device& device_;
  Health& health_;
  std::atomic<bool> wasDeferred_{false};
  Members members_;
  std::vector<InputSlot> inputs_;
  std::vector<OutputSlot> outputs_;
  const std::size_t outputCount_ = outputs_.size();
  OutputResources outputResources_;
  std::size_t responses_ = 0;  // of a stream, and when the last was sent
  std::uint64_t lastResponse_ = 0;

  State state_ = State::Idle;
  int claims_ = 0;
  std::atomic<int> users_{0};
  bool usedSinceTrim_ = false;
};

}  // namespace triton_pipeline::detail
