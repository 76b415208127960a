#include "services/pending_call.h"

#include <algorithm>

#include "core/failure.h"
#include "core/frame.h"
#include "core/text.h"

namespace triton_pipeline::detail {

PendingCall::PendingCall(
    std::string callee, Tensors inputs, std::chrono::microseconds timeout,
    const Frame* parent)
    : callee_(std::move(callee)),
      inputs_(std::move(inputs)),
      borrows_(
          std::any_of(
              inputs_.begin(), inputs_.end(),
              [](const Tensor& input) { return !input.ownsData(); })),
      timeout_(timeout),
      parent_(parent)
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
  while (results_.empty()) {
    if (error_) {
      const Failure failure(error_);
      giveUp(lock, failure.code(), failure.message());
    }
    if (cancelled_ || (!ended_ && parent_ != nullptr && parent_->cancelled())) {
      giveUp(lock, ErrorCode::Cancelled, "the call was cancelled");
    }
    if (ended_) {
      changed_.wait(lock, [this] { return inputsFree(); });
      return std::nullopt;
    }
    auto wait = kPoll;
    if (timeout_.count() > 0) {
      wait = timeout_ - std::chrono::duration_cast<std::chrono::microseconds>(
                            Clock::now() - started_);
      if (wait.count() <= 0) {
        giveUp(
            lock, ErrorCode::Unavailable,
            concat({"timed out after ", timeout_.count(), " microseconds"}));
      }
    }
    changed_.wait_for(lock, std::min(wait, kPoll));
  }
  std::optional<Result> result = std::move(results_.front());
  results_.pop_front();
  return result;
}

void PendingCall::giveUp(Lock& lock, ErrorCode code, const std::string& why)
{
  lock.unlock();
  abandon();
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

void PendingCall::abandon() noexcept
{
  cancel();
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return inputsFree(); });
}

void PendingCall::orphan() noexcept
{
  abandon();
  const Lock lock(mutex_);
  parent_ = nullptr;
}

}  // namespace triton_pipeline::detail
