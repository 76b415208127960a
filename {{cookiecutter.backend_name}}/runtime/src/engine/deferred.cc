// tp::Deferred, and what else the public headers ask of a frame.
#include <triton_pipeline/deferred.h>

#include "core/failure.h"
#include "crash/user_code.h"
#include "engine/frame.h"

namespace triton_pipeline::detail {

RequestRef refOf(Frame& frame) noexcept
{
  return frame.ref();
}

void* inputsOf(Frame& frame) noexcept
{
  return frame.members().inputStruct.get();
}

void* outputsOf(Frame& frame) noexcept
{
  return frame.members().outputStruct.get();
}

void failRequest(
    const RequestRef& request, const std::exception_ptr& error) noexcept
{
  if (const LockedRequest locked{request}) {
    static_cast<Frame&>(*locked).failLocked(error);
  }
}

bool sendErrorTo(const RequestRef& request, const std::exception_ptr& error)
{
  const LockedRequest locked(request);
  return static_cast<Frame&>(*locked).sendLocked(error);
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
  RequestRef request;
  const std::thread::id caller = std::this_thread::get_id();
  Frame* frame = nullptr;  // null once finished
};

DeferredBase::DeferredBase() noexcept = default;

DeferredBase::DeferredBase(const RequestRef& request)
    : hold_(std::make_unique<Hold>())
{
  const LockedRequest locked(request);
  auto& deferred = static_cast<Frame&>(*locked);
  deferred.defer();
  hold_->request = request;
  hold_->frame = &deferred;
}

DeferredBase::DeferredBase(DeferredBase&& other) noexcept = default;

DeferredBase& DeferredBase::operator=(DeferredBase&& other) noexcept
{
  if (this != &other) {
    drop();
    hold_ = std::move(other.hold_);
  }
  return *this;
}

DeferredBase::~DeferredBase()
{
  // A stream that an exception cut short must not look complete. If that
  // exception is leaving runPipeline, its own message is still to come.
  if (std::uncaught_exceptions() > 0 && *this) {
    release(
        attempt([] { raise({"an exception dropped the deferred request"}); }),
        false);
  }
  drop();
}

// On the call's own thread an exception may follow, as after a queue has
// refused the handle, and must not find the request answered.
void DeferredBase::drop() noexcept
{
  if (hold_) {
    release(nullptr, hold_->caller != std::this_thread::get_id());
  }
}

Request DeferredBase::request() const
{
  frame();
  return Request(hold_->request);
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
  return !*this || Request(hold_->request).cancelled();
}

bool DeferredBase::send()
{
  return sendResponse(nullptr);
}

bool DeferredBase::sendResponse(const std::exception_ptr& error)
{
  if (!hold_) {
    return false;
  }
  const std::lock_guard lock(hold_->mutex);
  return hold_->frame != nullptr && hold_->frame->send(error);
}

void DeferredBase::finish() noexcept
{
  fail(std::exception_ptr());
}

void DeferredBase::fail(const std::exception_ptr& error) noexcept
{
  release(error, true);
}

void DeferredBase::release(
    const std::exception_ptr& error, bool evenInCall) noexcept
{
  if (!hold_) {
    return;
  }
  std::unique_lock lock(hold_->mutex);
  Frame* held = std::exchange(hold_->frame, nullptr);
  lock.unlock();
  if (held != nullptr) {
    held->fail(error);
    held->dropClaim(evenInCall);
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
  held->addClaim();  // another thread may finish the handle meanwhile
  lock.unlock();
  const std::exception_ptr error = attempt([&] {
    const CurrentRequest::Answering answering(*held);
    RequestGroup* const group = held;
    const UserCode running(held->environment(), "Deferred::answer", &group, 1);
    held->environment().device.makeCurrent();
    work(*held);
    held->environment().device.requireNoCapture();
  });
  if (error) {
    held->environment().device.endCapture();
  }
  held->fail(error);
  finish();
  held->dropClaim(true);
  held->release();
}

}  // namespace triton_pipeline::detail
