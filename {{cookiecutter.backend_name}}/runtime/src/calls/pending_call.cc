#include "calls/pending_call.h"

#include <algorithm>

#include "core/failure.h"

namespace triton_pipeline::detail {

PendingCall::PendingCall(
    std::string callee, Tensors inputs, std::chrono::microseconds timeout,
    bool oneResponse, std::weak_ptr<TaskTimer> timer)
    : callee_(std::move(callee)),
      inputs_(std::move(inputs)),
      borrows_(
          std::any_of(
              inputs_.begin(), inputs_.end(),
              [](const Tensor& input) { return !input.ownsData(); })),
      // "Never" is often written as the largest duration, which no clock can
      // add.
      timeout_(
          std::min<std::chrono::microseconds>(
              timeout, std::chrono::hours(24 * 3650))),
      deadline_(
          timeout_.count() > 0 ? Clock::now() + timeout_ : Clock::time_point()),
      timer_(std::move(timer)),
      oneResponse_(oneResponse)
{
}

void PendingCall::begin(std::function<void()> whenOver)
{
  const Lock lock(mutex_);
  whenOver_ = std::move(whenOver);
  if (timeout_.count() > 0) {
    timeoutCheck_ = checkAfter(timeout_);
  }
}

void PendingCall::onCancel(std::function<void()> cancelCallee)
{
  const Lock lock(mutex_);
  cancelCallee_ = std::move(cancelCallee);
}

void PendingCall::deliver(Result result)
{
  Lock lock(mutex_);
  if (error_) {
    return;
  }
  if (oneResponse_ && !results_.empty()) {
    failWith(
        ErrorCode::Internal,
        {"it sent several responses; call a streaming model with stream()"});
    stopCalleeSoon();
  } else {
    results_.push_back({std::move(result), nullptr});
  }
  announce(lock);
}

void PendingCall::noteEmptyEnding() noexcept
{
  const Lock lock(mutex_);
  emptyEnding_ = true;
}

void PendingCall::fail(std::exception_ptr error) noexcept
{
  Lock lock(mutex_);
  const Failure failure(error);
  const auto addToStream = [&] {
    results_.push_back({{}, errorOf(failure.code(), {failure.message()})});
  };
  if (oneResponse_ || error_ || attempt(addToStream)) {
    failWith(failure.code(), {failure.message()});
    stopCalleeSoon();
  }
  announce(lock);
}

void PendingCall::ended() noexcept
{
  Lock lock(mutex_);
  if (timeout_.count() > 0) {
    failIfLate();
    if (const auto timer = timer_.lock()) {
      timer->cancel(timeoutCheck_);
    }
  }
  if (oneResponse_ && results_.empty() && !emptyEnding_) {
    failWith(
        ErrorCode::Internal,
        {"it sent no response; call a streaming model with stream()"});
  }
  ended_ = true;
  announce(lock);
}

void PendingCall::released() noexcept
{
  Lock lock(mutex_);
  released_ = true;
  announce(lock);
}

std::optional<Result> PendingCall::next()
{
  Lock lock(mutex_);
  changed_.wait(lock, [this] {
    return !results_.empty() || ((error_ || ended_) && inputsFree());
  });
  if (results_.empty()) {
    if (!std::exchange(answered_, true) && error_) {
      std::rethrow_exception(error_);
    }
    return std::nullopt;
  }
  Response response = std::move(results_.front());
  results_.pop_front();
  if (response.error) {
    std::rethrow_exception(response.error);
  }
  return std::move(response.result);
}

bool PendingCall::inFlight() noexcept
{
  const Lock lock(mutex_);
  return !ended_ && !error_;
}

void PendingCall::cancel(bool atOnce) noexcept
{
  Lock lock(mutex_);
  if (ended_) {
    return;
  }
  if (atOnce && !error_) {
    results_.clear();
  }
  failWith(ErrorCode::Cancelled, {"the call was cancelled"});
  stopCallee(lock);
}

void PendingCall::drop() noexcept
{
  cancel();
  Lock lock(mutex_);
  changed_.wait(lock, [this] { return inputsFree(); });
}

TaskTimer::Ticket PendingCall::checkAfter(Clock::duration delay)
{
  const auto checkIfAlive = [weak = weak_from_this()] {
    if (const std::shared_ptr<PendingCall> call = weak.lock()) {
      call->check();
    }
    return false;
  };
  const std::shared_ptr<TaskTimer> timer = timer_.lock();
  return timer ? timer->add(delay, checkIfAlive) : TaskTimer::Ticket();
}

// Stops the callee of a call that is late, or has failed.
void PendingCall::check() noexcept
{
  Lock lock(mutex_);
  if (!ended_) {
    failIfLate();
    stopCallee(lock);
  }
}

// Also while responses are queued, or a fast callee could never be stopped.
void PendingCall::failIfLate() noexcept
{
  if (!error_ && timeout_.count() > 0 && Clock::now() >= deadline_) {
    results_.clear();
    failWith(
        ErrorCode::Unavailable,
        {"timed out after ", timeout_.count(), " microseconds"});
  }
}

// The first error stands.
void PendingCall::failWith(ErrorCode code, Pieces why) noexcept
{
  if (!error_) {
    error_ = errorOf(code, why);
  }
}

std::exception_ptr PendingCall::errorOf(
    ErrorCode code, Pieces why) const noexcept
{
  return attempt([&] {
    const std::string message =
        concat({"model \"", callee_, "\": ", concat(why)});
    if (code == ErrorCode::InvalidArgument) {
      throw InvalidArgument(message);
    }
    throw Error(code, message);
  });
}

void PendingCall::stopCallee(Lock& lock) noexcept
{
  const std::function<void()> cancelCallee =
      std::exchange(cancelCallee_, nullptr);
  lock.unlock();
  if (cancelCallee) {
    cancelCallee();
  }
  lock.lock();
  announce(lock);
}

// Not from the host's own callback, and not if the end follows: cancelling a
// step would end its whole sequence.
void PendingCall::stopCalleeSoon() noexcept
{
  constexpr std::chrono::milliseconds kTimeToEnd(10);
  attempt([&] { checkAfter(kTimeToEnd); });
}

// Unlocks first, so that whoever wakes up does not find it locked.
void PendingCall::announce(Lock& lock) noexcept
{
  const bool answers = oneResponse_ && (ended_ || error_) && inputsFree() &&
                       !std::exchange(answered_, true);
  Result result = answers && !results_.empty()
                      ? std::move(results_.front().result)
                      : Result();
  const std::exception_ptr error = error_;
  const std::function<void()> whenOver =
      ended_ || error_ ? std::exchange(whenOver_, nullptr) : nullptr;
  lock.unlock();
  changed_.notify_all();
  if (answers) {
    answer_.set(std::move(result), error);
  }
  if (whenOver) {
    whenOver();
  }
}

}  // namespace triton_pipeline::detail
