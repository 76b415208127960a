#include "services/pending_call.h"

#include <triton_pipeline/request.h>

#include <algorithm>

#include "core/failure.h"
#include "core/text.h"

namespace triton_pipeline::detail {

PendingCall::PendingCall(
    std::string callee, Tensors inputs, std::chrono::microseconds timeout,
    RequestRef parent)
    : callee_(std::move(callee)),
      inputs_(std::move(inputs)),
      borrows_(
          std::any_of(
              inputs_.begin(), inputs_.end(),
              [](const Tensor& input) { return !input.ownsData(); })),
      parent_(std::move(parent)),
      timeout_(timeout)
{
}

void PendingCall::onCancel(std::function<void()> cancelCallee)
{
  const Lock lock(mutex_);
  cancelCallee_ = std::move(cancelCallee);
}

void PendingCall::deliver(Result result)
{
  const Lock lock(mutex_);
  if (!cancelled_ && !error_) {
    results_.push_back(std::move(result));
    changed_.notify_all();
  }
}

void PendingCall::fail(std::exception_ptr error) noexcept
{
  const Lock lock(mutex_);
  if (!cancelled_ && !error_) {
    error_ = std::move(error);
    changed_.notify_all();
  }
}

void PendingCall::ended() noexcept
{
  const Lock lock(mutex_);
  ended_ = true;
  endedInTime_ = timeLeft().count() > 0;
  changed_.notify_all();
}

void PendingCall::released() noexcept
{
  const Lock lock(mutex_);
  released_ = true;
  changed_.notify_all();
}

std::optional<Result> PendingCall::next()
{
  // Triton has no callback for a cancelled request, only a flag.
  constexpr std::chrono::microseconds kPoll(10'000);
  Lock lock(mutex_);
  for (requireWanted(lock); results_.empty(); requireWanted(lock)) {
    if (error_) {
      const Failure failure(error_);
      giveUp(lock, failure.code(), failure.message());
    }
    if (cancelled_) {
      giveUp(lock, ErrorCode::Cancelled, "the call was cancelled");
    }
    if (ended_) {
      changed_.wait(lock, [this] { return inputsFree(); });
      return std::nullopt;
    }
    changed_.wait_for(lock, std::min(timeLeft(), kPoll));
  }
  std::optional<Result> result = std::move(results_.front());
  results_.pop_front();
  return result;
}

std::chrono::microseconds PendingCall::timeLeft() const noexcept
{
  using std::chrono::microseconds;
  return timeout_.count() > 0
             ? timeout_ - std::chrono::duration_cast<microseconds>(
                              Clock::now() - started_)
             : microseconds::max();
}

// Also while responses are queued, or a fast callee could never be stopped.
void PendingCall::requireWanted(Lock& lock)
{
  if (endedInTime_ || error_ || cancelled_) {
    return;
  }
  if (timeLeft().count() <= 0) {
    giveUp(
        lock, ErrorCode::Unavailable,
        concat({"timed out after ", timeout_.count(), " microseconds"}));
  }
  lock.unlock();  // in a worker, asking waits for the server
  const bool unwanted = parent_.turn != 0 && Request(parent_).cancelled();
  lock.lock();
  if (unwanted && !ended_) {
    giveUp(lock, ErrorCode::Cancelled, "the call was cancelled");
  }
}

void PendingCall::giveUp(Lock& lock, ErrorCode code, const std::string& why)
{
  lock.unlock();
  drop();
  const std::string message = concat({"model \"", callee_, "\": ", why});
  if (code == ErrorCode::InvalidArgument) {
    throw InvalidArgument(message);
  }
  throw Error(code, message);
}

void PendingCall::cancel() noexcept
{
  Lock lock(mutex_);
  if (ended_ || cancelled_) {
    return;
  }
  cancelled_ = true;
  changed_.notify_all();
  const std::function<void()> cancelCallee = std::move(cancelCallee_);
  lock.unlock();
  if (cancelCallee) {
    cancelCallee();
  }
}

void PendingCall::drop() noexcept
{
  cancel();
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return inputsFree(); });
}

}  // namespace triton_pipeline::detail
