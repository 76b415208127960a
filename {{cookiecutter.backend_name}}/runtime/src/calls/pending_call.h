// A call to another model, between the thread that answers and the one that
// waits.
#pragma once

#include <triton_pipeline/model.h>

#include <functional>
#include <list>

#include "calls/call_listener.h"
#include "calls/future_state.h"
#include "core/task_timer.h"
#include "core/text.h"

namespace triton_pipeline::detail {

class PendingCall final : public CallListener,
                          public std::enable_shared_from_this<PendingCall> {
 public:
  // One with `oneResponse` is read through future(), and another by next().
  PendingCall(
      std::string callee, Tensors inputs, std::chrono::microseconds timeout,
      bool oneResponse, std::weak_ptr<TaskTimer> timer);

  const Tensors& inputs() const noexcept { return inputs_; }

  // Starts its clock. `whenOver` is called once, when the call has ended or
  // failed, and must not throw.
  void begin(std::function<void()> whenOver = nullptr);

  void onCancel(std::function<void()> cancelCallee) override;
  void deliver(Result result) override;
  void noteEmptyEnding() noexcept override;
  void fail(std::exception_ptr error) noexcept override;
  void ended() noexcept override;
  void released() noexcept override;

  // Before either tells of the call's end, the callee has let go of any
  // borrowed input.
  std::future<Result> future() { return answer_.future(shared_from_this()); }
  std::optional<Result> next();

  bool inFlight() noexcept;

  // With `atOnce`, the responses that wait to be read are dropped too.
  void cancel(bool atOnce = false) noexcept;

  // Cancels, and waits until the callee has let go of any borrowed input.
  void drop() noexcept;

 private:
  using Clock = TaskTimer::Clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Response {
    Result result;
    std::exception_ptr error;  // one in mid-stream
  };

  bool inputsFree() const noexcept { return released_ || !borrows_; }
  TaskTimer::Ticket checkAfter(Clock::duration delay);
  void check() noexcept;
  void failIfLate() noexcept;
  std::exception_ptr errorOf(ErrorCode code, Pieces why) const noexcept;
  void failWith(ErrorCode code, Pieces why) noexcept;
  void stopCallee(Lock& lock) noexcept;
  void stopCalleeSoon() noexcept;
  void announce(Lock& lock) noexcept;

  const std::string callee_;
  const Tensors inputs_;
  const bool borrows_;
  const std::chrono::microseconds timeout_;
  const Clock::time_point deadline_;
  const std::weak_ptr<TaskTimer> timer_;
  TaskTimer::Ticket timeoutCheck_;
  const bool oneResponse_;
  FutureState answer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> cancelCallee_;
  std::function<void()> whenOver_;
  std::list<Response> results_;
  std::exception_ptr error_;  // what ends the call, as the caller gets it
  bool emptyEnding_ = false;  // the last response was empty, and is not kept
  bool ended_ = false;
  bool released_ = false;
  bool answered_ = false;  // the caller has been told of the end
};

}  // namespace triton_pipeline::detail
