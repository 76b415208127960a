#include "services/request_group.h"

#include <algorithm>

#include "calls/pending_call.h"
#include "services/environment.h"

namespace triton_pipeline::detail {

void RequestGroup::open(Exchanges exchanges)
{
  const auto isTraced = [](const Exchange* each) { return each->traced; };
  traced_.store(
      std::any_of(exchanges.begin(), exchanges.end(), isTraced),
      std::memory_order_relaxed);
  exchanges_.assign(exchanges.begin(), exchanges.end());
  needsOwnCalls_ = false;
  rows_ = 0;
  for (const Exchange* exchange : exchanges) {
    rows_ += exchange->rows;
  }
  turns_ += 2;
  openTurn_.store(turns_ | kIssued, std::memory_order_release);
}

bool RequestGroup::requireOwnCall(Pieces why) noexcept
{
  if (joined()) {
    needsOwnCalls_ = true;
    environment_.model.stopJoining(why);
  }
  return joined();
}

bool RequestGroup::cancelled() const noexcept
{
  return std::all_of(exchanges_.begin(), exchanges_.end(), [](Exchange* each) {
    return each->cancelled();
  });
}

const Parameters& RequestGroup::parameters()
{
  if (lends_) {
    return first().parameters();
  }
  return parameters_ ? *parameters_ : parameters_.emplace(first().parameters());
}

const SequenceId& RequestGroup::sequenceId()
{
  if (lends_) {
    return first().sequence.id;
  }
  return sequenceId_ ? *sequenceId_ : sequenceId_.emplace(first().sequence.id);
}

void RequestGroup::addResponseParameter(Parameter parameter)
{
  requireOwnCall(
      {"the pipeline sets a response parameter, which is one client's"});
  for (Parameter& earlier : responseParameters_) {
    if (earlier.key() == parameter.key()) {
      earlier = std::move(parameter);
      return;
    }
  }
  responseParameters_.push_back(std::move(parameter));
}

void RequestGroup::forgetCopies() noexcept
{
  parameters_.reset();
  sequenceId_.reset();
  stateInUse_.reset();
}

void RequestGroup::adopt(const std::shared_ptr<PendingCall>& call)
{
  if (calls_.size() == calls_.capacity()) {
    calls_.erase(
        std::remove_if(
            calls_.begin(), calls_.end(),
            [](const auto& earlier) { return earlier.expired(); }),
        calls_.end());
    calls_.reserve(2 * calls_.size());
  }
  calls_.emplace_back(call);
  // Triton tells of a cancellation only when asked.
  if (!polled_) {
    environment_.callTimer->add(
        std::chrono::milliseconds(10), [weak = weak_from_this()] {
          const std::shared_ptr<RequestGroup> group = weak.lock();
          return group && group->pollCalls();
        });
    polled_ = true;
  }
}

// False once no call is in flight.
bool RequestGroup::pollCalls() noexcept
{
  const std::lock_guard lock(mutex_);
  const auto inFlight = [](const std::weak_ptr<PendingCall>& each) {
    const std::shared_ptr<PendingCall> call = each.lock();
    return call && call->inFlight();
  };
  polled_ = isOpen() && std::any_of(calls_.rbegin(), calls_.rend(), inFlight);
  if (polled_ && cancelled()) {
    forEachCall([](PendingCall& call) { call.cancel(true); });
  }
  return polled_;
}

void RequestGroup::dropCalls() noexcept
{
  forEachCall([](PendingCall& call) { call.cancel(); });
  forEachCall([](PendingCall& call) { call.drop(); });
  calls_.clear();
}

void RequestGroup::forEachCall(void (*visit)(PendingCall&)) const noexcept
{
  for (const std::weak_ptr<PendingCall>& each : calls_) {
    if (const std::shared_ptr<PendingCall> call = each.lock()) {
      visit(*call);
    }
  }
}

LockedRequest::LockedRequest(const RequestRef& request) noexcept
    : group_(request.group.lock())
{
  if (group_) {
    lock_ = std::unique_lock(group_->mutex());
    if (!group_->isOpenFor(request)) {
      lock_.unlock();
    }
  }
}

RequestGroup& LockedRequest::operator*() const
{
  if (!*this) {
    throwEnded();
  }
  return *group_;
}

void throwEnded()
{
  raise({"this request has ended; request().defer() keeps one open"});
}

}  // namespace triton_pipeline::detail
