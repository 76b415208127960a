// A call to another model, between the thread that answers and the one that
// waits.
#pragma once

#include <triton_pipeline/model.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "ports/host.h"

namespace triton_pipeline::detail {

class PendingCall final : public CallListener {
 public:
  PendingCall(
      std::string callee, Tensors inputs, std::chrono::microseconds timeout,
      RequestRef parent);

  const std::string& callee() const noexcept { return callee_; }
  const Tensors& inputs() const noexcept { return inputs_; }

  void onCancel(std::function<void()> cancelCallee) override;
  void deliver(Result result) override;
  void noteEmptyEnding() noexcept override { emptyEnding_ = true; }
  void fail(std::exception_ptr error) noexcept override;
  void ended() noexcept override;
  void released() noexcept override;

  // Waits for a response. Before it says that there are no more, or throws, the
  // callee has let go of any borrowed input.
  std::optional<Result> next();

  // Whether the last response was empty, which next() leaves out.
  bool hadEmptyEnding() const noexcept { return emptyEnding_; }

  void cancel() noexcept;

  // Cancels, and waits until the callee has let go of any borrowed input.
  void drop() noexcept;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  bool inputsFree() const noexcept { return released_ || !borrows_; }
  std::chrono::microseconds timeLeft() const noexcept;
  void requireWanted(Lock& lock);
  [[noreturn]] void giveUp(Lock& lock, ErrorCode code, const std::string& why);

  const std::string callee_;
  const Tensors inputs_;
  const bool borrows_;
  const RequestRef parent_;
  const std::chrono::microseconds timeout_;
  const Clock::time_point started_ = Clock::now();

  std::atomic<bool> emptyEnding_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> cancelCallee_;
  std::list<Result> results_;
  std::exception_ptr error_;
  bool ended_ = false;
  bool endedInTime_ = false;
  bool released_ = false;
  bool cancelled_ = false;
};

}  // namespace triton_pipeline::detail
