// tp::Model, and the two ways to wait for a call.
#include <triton_pipeline/model.h>

#include "calls/callee.h"

namespace triton_pipeline {

const detail::Callee& Model::callee() const
{
  if (callee_ == nullptr) {
    detail::raise({"this tp::Model is empty; get one from context().model()"});
  }
  return *callee_;
}

Future Model::infer(Tensors inputs, const CallOptions& options) const
{
  const auto call = callee().start(std::move(inputs), options, true);
  try {
    return {call->future(), call};
  } catch (...) {
    call->drop();
    throw;
  }
}

ResultStream Model::stream(Tensors inputs, const CallOptions& options) const
{
  return ResultStream(callee().start(std::move(inputs), options, false));
}

bool Model::ready() const
{
  return callee().ready();
}

void Model::load() const
{
  callee().setLoaded(true);
}

void Model::unload() const
{
  callee().setLoaded(false);
}

Future::Future(
    std::future<Result> result, std::weak_ptr<detail::PendingCall> call)
    : std::future<Result>(std::move(result)), call_(std::move(call))
{
}

Future& Future::operator=(Future&& other) noexcept
{
  if (this != &other) {
    cancel();
    call_ = std::move(other.call_);
    std::future<Result>::operator=(std::move(other));
  }
  return *this;
}

Future::~Future()
{
  cancel();
}

void Future::cancel() noexcept
{
  if (const auto call = valid() ? call_.lock() : nullptr) {
    call->cancel();
  }
}

ResultStream::ResultStream(std::shared_ptr<detail::PendingCall> call)
    : call_(std::move(call))
{
}

ResultStream& ResultStream::operator=(ResultStream&& other) noexcept
{
  const ResultStream earlier(std::exchange(call_, std::move(other.call_)));
  return *this;
}

ResultStream::~ResultStream()
{
  if (call_) {
    call_->drop();
  }
}

std::optional<Result> ResultStream::next()
{
  return call_ ? call_->next() : std::nullopt;
}

void ResultStream::cancel() noexcept
{
  if (call_) {
    call_->cancel();
  }
}

}  // namespace triton_pipeline
