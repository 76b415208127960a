// tp::Request and tp::Deferred: a pipeline's handles on a frame.
#include <triton_pipeline/deferred.h>

#include "core/engine.h"

namespace triton_pipeline {

std::string Request::id() const
{
  return frame_->first().id();
}

std::chrono::microseconds Request::timeout() const
{
  return frame_->first().timeout();
}

std::string Request::traceContext() const
{
  return frame_->first().traceContext();
}

bool Request::cancelled() const
{
  return frame_->cancelled();
}

const Parameters& Request::parameters() const
{
  return frame_->parameters();
}

Sequence Request::sequence() const
{
  detail::Exchange& exchange = frame_->first();
  if (!exchange.sequence.id) {
    detail::raise(
        {"this request is in no sequence; add sequence_batching {} to "
         "config.pbtxt, or in a test set CallOptions::sequenceId"});
  }
  return Sequence(exchange);
}

Model Request::model(std::string_view name, std::int64_t version) const
{
  return {frame_->engine(), frame_, name, version};
}

void Request::addResponseParameter(Parameter parameter) const
{
  frame_->addResponseParameter(std::move(parameter));
}

const Parameter* Request::findParameter(std::string_view key) const
{
  return detail::findIn(parameters(), key);
}

void Request::missingParameter(std::string_view key)
{
  detail::refuse({"the request needs the parameter \"", key, "\""});
}

namespace detail {

void* inputsOf(Frame& frame) noexcept
{
  return frame.members().inputStruct.get();
}

void* outputsOf(Frame& frame) noexcept
{
  return frame.members().outputStruct.get();
}

bool sendFrom(Frame& frame)
{
  return frame.send();
}

void failFrom(Frame& frame, std::exception_ptr error) noexcept
{
  frame.fail(std::move(error));
}

std::exception_ptr unsliced(const std::exception& error) noexcept
{
  return attempt([&] {
    if (dynamic_cast<const Fatal*>(&error) != nullptr) {
      throw Fatal(error.what());
    }
    const auto* ours = dynamic_cast<const Error*>(&error);
    raise(ours != nullptr ? ours->code() : ErrorCode::Internal, {error.what()});
  });
}

struct DeferredBase::Hold {
  std::mutex mutex;
  Frame* frame = nullptr;  // null once finished
};

DeferredBase::DeferredBase() noexcept = default;

DeferredBase::DeferredBase(Frame& frame) : hold_(std::make_unique<Hold>())
{
  frame.defer();
  hold_->frame = &frame;
}

DeferredBase::DeferredBase(DeferredBase&& other) noexcept = default;

DeferredBase& DeferredBase::operator=(DeferredBase&& other) noexcept
{
  if (this != &other) {
    finish();
    hold_ = std::move(other.hold_);
  }
  return *this;
}

DeferredBase::~DeferredBase()
{
  // A stream that an exception cut short must not look complete.
  if (std::uncaught_exceptions() > 0 && *this) {
    fail(attempt([] { raise({"an exception dropped the deferred request"}); }));
  }
  finish();
}

DeferredBase::operator bool() const noexcept
{
  if (!hold_) {
    return false;
  }
  const std::lock_guard lock(hold_->mutex);
  return hold_->frame != nullptr;
}

bool DeferredBase::cancelled() const
{
  if (!hold_) {
    return true;
  }
  const std::lock_guard lock(hold_->mutex);
  return hold_->frame == nullptr || hold_->frame->cancelled();
}

bool DeferredBase::send()
{
  if (!hold_) {
    return false;
  }
  const std::lock_guard lock(hold_->mutex);
  return hold_->frame != nullptr && hold_->frame->send();
}

void DeferredBase::finish() noexcept
{
  fail(std::exception_ptr());
}

void DeferredBase::fail(std::exception_ptr error) noexcept
{
  if (!hold_) {
    return;
  }
  std::unique_lock lock(hold_->mutex);
  Frame* held = std::exchange(hold_->frame, nullptr);
  lock.unlock();
  if (held != nullptr) {
    if (error) {
      held->fail(std::move(error));
    }
    held->release();
  }
}

Frame& DeferredBase::frame() const
{
  if (hold_) {
    const std::lock_guard lock(hold_->mutex);
    if (hold_->frame != nullptr) {
      return *hold_->frame;
    }
  }
  raise({"this deferred request has ended, or its handle was moved"});
}

void DeferredBase::answerWith(const std::function<void(Frame&)>& work) noexcept
{
  if (!hold_) {
    return;
  }
  std::unique_lock lock(hold_->mutex);
  Frame* held = hold_->frame;
  if (held == nullptr) {
    return;
  }
  held->hold();  // another thread may finish the handle meanwhile
  lock.unlock();
  const std::exception_ptr error = attempt([&] {
    const Engine::Answering answering(*held);
    held->engine().device().makeCurrent();
    work(*held);
  });
  if (error) {
    held->fail(error);
  }
  finish();
  held->release();
}

}  // namespace detail
}  // namespace triton_pipeline
