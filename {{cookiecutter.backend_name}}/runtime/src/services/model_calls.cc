// tp::Model, and the two ways to wait for a call.
#include <triton_pipeline/model.h>

#include "core/engine.h"
#include "services/pending_call.h"
#include "services/tensors.h"

namespace triton_pipeline {
namespace {

Result onlyResponse(detail::PendingCall& call)
{
  std::optional<Result> first = call.next();
  if (!first && call.hadEmptyEnding()) {
    return {};
  }
  if (!first || call.next()) {
    detail::raise(
        {"model \"", call.callee(), "\" sent ",
         first ? "several responses" : "no response",
         "; call a streaming model with stream()"});
  }
  return std::move(*first);
}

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

}  // namespace

detail::Engine& Model::engine() const
{
  if (engine_ == nullptr) {
    detail::raise({"this tp::Model is empty; get one from context().model()"});
  }
  return *engine_;
}

std::shared_ptr<detail::PendingCall> Model::start(
    Tensors inputs, const CallOptions& options) const
{
  const detail::Device& device = engine().device();
  const detail::ModelSetup& own = engine().model().setup();
  detail::Frame* parent =
      parent_ != nullptr ? parent_ : engine().callersFrame();
  prepareInputs(inputs, options.timeout.count() > 0, device);
  auto call = std::make_shared<detail::PendingCall>(
      name_, std::move(inputs), options.timeout, parent);

  const std::exception_ptr error = detail::attempt([&] {
    if (name_ == own.name && (version_ == -1 || version_ == own.version)) {
      detail::raise(
          {"a model cannot call itself, because it would wait for ever"});
    }
    if (options.outputsOnDevice && !device.isGpu()) {
      detail::raise({"outputsOnDevice needs an instance of KIND_GPU"});
    }
    if (parent != nullptr) {
      parent->adopt(call);
    }
    engine().model().host().submit(
        {name_, version_, call->inputs(), options,
         options.outputsOnDevice ? device.id() : kHost,
         parent != nullptr ? &parent->first() : nullptr},
        call);
  });
  if (error) {
    call->fail(error);
    call->ended();
    call->released();
  }
  return call;
}

// Only a future from std::async waits when it is dropped, which is what makes
// it safe to lend the inputs. Its thread also keeps the timeout.
Future Model::infer(Tensors inputs, const CallOptions& options) const
{
  const auto call = start(std::move(inputs), options);
  try {
    return {
        std::async(
            std::launch::async,
            [call] {
              const ResultStream abandonedOnExit(call);
              return onlyResponse(*call);
            }),
        call};
  } catch (...) {
    call->abandon();
    throw;
  }
}

ResultStream Model::stream(Tensors inputs, const CallOptions& options) const
{
  return ResultStream(start(std::move(inputs), options));
}

bool Model::ready() const
{
  return engine().model().host().modelReady(name_, version_);
}

void Model::load() const
{
  if (name_ == engine().model().setup().name) {
    detail::raise({"model \"", name_, "\" cannot load itself"});
  }
  engine().model().host().setModelLoaded(name_, true);
}

void Model::unload() const
{
  engine().model().host().setModelLoaded(name_, false);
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
    call_->abandon();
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
