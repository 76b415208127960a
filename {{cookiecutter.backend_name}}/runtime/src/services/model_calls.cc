// tp::Model, and the two ways to wait for a call.
#include <triton_pipeline/model.h>

#include "core/failure.h"
#include "services/environment.h"
#include "services/pending_call.h"
#include "tensor/tensors.h"

namespace triton_pipeline {
namespace {

// The callee reads on a stream of its own, and after a timeout goes on reading.
void prepareInputs(Tensors& inputs, bool mustOwn, const detail::Device& device)
{
  if (std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
        return input.device() != kHost;
      })) {
    device.makeCurrent();
    device.finishWork();
  }
  for (Tensor& input : inputs) {
    if (mustOwn && !input.ownsData()) {
      input = detail::copyOf(input, input.device(), device);
    }
  }
}

// A thread of a pipeline that defers may be working while the instance is free.
const void* blockedBy(detail::Environment& caller)
{
  const bool defers = caller.model.config().signature.defers;
  if (defers ? !caller.current.isCallsThread() : !caller.current.inCall()) {
    return nullptr;
  }
  caller.blockedByCall = true;
  return &caller;
}

// After an early finish(), runPipeline goes on for no request.
detail::RequestRef callersRequest(const detail::Environment& caller)
{
  detail::RequestRef request = caller.current.known();
  return detail::LockedRequest(request) ? request : detail::RequestRef();
}

}  // namespace

detail::Environment& Model::caller() const
{
  if (caller_ == nullptr) {
    detail::raise({"this tp::Model is empty; get one from context().model()"});
  }
  return *caller_;
}

std::shared_ptr<detail::PendingCall> Model::start(
    Tensors inputs, const CallOptions& options, bool oneResponse) const
{
  const detail::Device& device = caller().device;
  const detail::ModelConfig& own = caller().model.config();
  const detail::RequestRef parent =
      parent_.turn != 0 ? parent_ : callersRequest(caller());
  prepareInputs(inputs, options.timeout.count() > 0, device);
  auto call = std::make_shared<detail::PendingCall>(
      name_, std::move(inputs), options.timeout, oneResponse,
      caller().callTimer);

  const std::exception_ptr error = detail::attempt([&] {
    if (name_ == own.name && (version_ == -1 || version_ == own.version)) {
      detail::raise(
          {"a model cannot call itself, because it would wait for ever"});
    }
    if (options.outputsOnDevice && !device.isGpu()) {
      detail::raise({"outputsOnDevice needs an instance of KIND_GPU"});
    }
    const void* identity = nullptr;
    if (parent.turn != 0) {
      const detail::LockedRequest group(parent);
      if (group->cancelled()) {
        detail::raise(ErrorCode::Cancelled, {"the call was cancelled"});
      }
      group->adopt(call);
      identity = group->first().identity();
    }
    call->begin();
    const auto spawnTrace = [&parent] {
      const detail::LockedRequest group(parent);
      return group ? group->first().spawnTrace() : nullptr;
    };
    caller().model.host().submit(
        {name_, version_, call->inputs(), options,
         options.outputsOnDevice ? device.id() : kHost, spawnTrace,
         blockedBy(caller()), identity},
        call);
  });
  if (error) {
    call->fail(error);
    call->ended();
    call->released();
  }
  return call;
}

Future Model::infer(Tensors inputs, const CallOptions& options) const
{
  const auto call = start(std::move(inputs), options, true);
  try {
    return {call->future(), call};
  } catch (...) {
    call->drop();
    throw;
  }
}

ResultStream Model::stream(Tensors inputs, const CallOptions& options) const
{
  return ResultStream(start(std::move(inputs), options, false));
}

bool Model::ready() const
{
  return caller().model.host().modelReady(name_, version_);
}

void Model::load() const
{
  if (name_ == caller().model.config().name) {
    detail::raise({"model \"", name_, "\" cannot load itself"});
  }
  caller().model.host().setModelLoaded(name_, true);
}

void Model::unload() const
{
  caller().model.host().setModelLoaded(name_, false);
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

ResultStream::Iterator ResultStream::begin()
{
  Iterator first;
  first.stream_ = this;
  ++first;
  return first;
}

ResultStream::Iterator& ResultStream::Iterator::operator++()
{
  if (std::optional<Result> result = stream_->next()) {
    current_ = std::move(*result);
  } else {
    stream_ = nullptr;
  }
  return *this;
}

}  // namespace triton_pipeline
