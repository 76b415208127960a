#include "services/request_group.h"

#include <algorithm>

#include "core/text.h"
#include "services/pending_call.h"

namespace triton_pipeline::detail {

void RequestGroup::join(Exchanges exchanges)
{
  joined_.assign(exchanges.begin(), exchanges.end());
  exchanges_ = {joined_.data(), joined_.size()};
  rows_ = 0;
  for (const Exchange* exchange : exchanges) {
    rows_ += exchange->rows;
  }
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

void RequestGroup::forgetParameters() noexcept
{
  responseParameters_.clear();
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
}

bool RequestGroup::pollCalls() noexcept
{
  const std::lock_guard lock(mutex_);
  const auto inFlight = [](const std::weak_ptr<PendingCall>& each) {
    const std::shared_ptr<PendingCall> call = each.lock();
    return call && call->inFlight();
  };
  if (!isOpen() || std::none_of(calls_.rbegin(), calls_.rend(), inFlight)) {
    return false;
  }
  if (cancelled()) {
    forEachCall([](PendingCall& call) { call.cancel(true); });
  }
  return true;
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
