#include "core/frame.h"

#include <algorithm>

#include "core/engine.h"
#include "core/text.h"
#include "services/pending_call.h"

namespace triton_pipeline::detail {

Frame::Frame(Engine& engine)
    : engine_(engine),
      members_(*engine.signature().registration),
      inputs_(engine.signature().inputs.size()),
      outputs_(engine.signature().outputs.size())
{
  const Signature& signature = engine.signature();
  if (members_.inputs.size() != inputs_.size() ||
      members_.outputs.size() != outputs_.size()) {
    raise({"Inputs and Outputs must declare the same tensors every time"});
  }
  for (const Port& port : signature.inputs) {
    inputs_[port.index].attach(*members_.inputs[port.index], port);
  }
  for (const Port& port : signature.outputs) {
    outputs_[port.index].attach(*members_.outputs[port.index], port, *this);
  }
}

void Frame::open(Exchanges exchanges, bool repeatable, std::uint64_t start)
{
  exchanges_.assign(exchanges.begin(), exchanges.end());
  rows_ = 0;
  for (const Exchange* exchange : exchanges) {
    rows_ += exchange->rows;
  }
  inPlace_ = !repeatable && !exchanges.front().streaming;
  usedSinceTrim_ = true;
  mustSplit_ = false;
  timing_ = {start, start, start};
  holders_.store(1, std::memory_order_relaxed);
  deferred_.store(false, std::memory_order_relaxed);
}

void Frame::collect()
{
  engine_.device().forgetError();  // the server calls CUDA in this thread too
  bool copying = false;
  for (InputSlot& input : inputs_) {
    copying = input.start(exchanges(), rows_, engine_.mover()) || copying;
  }
  if (copying) {
    engine_.device().wait();
  }
  for (InputSlot& input : inputs_) {
    input.finish(exchanges());
  }
}

// Waiting would hold up the GPU work that a deferring pipeline left running.
void Frame::settle() const
{
  if (deferred_) {
    engine_.device().checkLaunches();
  } else {
    engine_.device().makeCurrent();
    engine_.device().finishWork();
  }
}

void Frame::defer()
{
  first();
  const std::lock_guard lock(mutex_);
  if (deferred_) {
    raise({"this request is deferred already; move the handle instead"});
  }
  engine_.noteDeferring();
  if (exchanges_.size() > 1) {
    // A later failure could not be pinned on one of them. The engine now runs
    // each alone, and joins no more.
    raise({"joined requests cannot be deferred"});
  }
  engine_.frames().countDeferred();
  deferred_ = true;
  hold();
}

void Frame::release() noexcept
{
  if (--holders_ == 0) {
    complete();
  }
}

bool Frame::withdraw() noexcept
{
  if (holders_ > 1) {
    return false;
  }
  quiesce();
  close();
  engine_.frames().recycle(*this);
  return true;
}

bool Frame::splitIfJoined(const std::string& output) noexcept
{
  if (exchanges_.size() > 1) {
    mustSplit_ = true;
    engine_.model().stopJoining(
        {"output \"", output,
         "\" is assigned from a flat range, which does not say whose each "
         "element is; call allocate with its extents, or assign a tp::View of "
         "its rank"});
  }
  return mustSplit_;
}

void Frame::trimIfIdle() noexcept
{
  if (std::exchange(usedSinceTrim_, false)) {
    return;
  }
  for (InputSlot& input : inputs_) {
    input.trim();
  }
  for (OutputSlot& output : outputs_) {
    output.trim();
  }
}

void Frame::fail(std::exception_ptr error, bool overrides) noexcept
{
  engine_.inspect(error);
  const std::lock_guard lock(mutex_);
  if (overrides || !error_) {
    error_ = std::move(error);
  }
}

bool Frame::failed() noexcept
{
  const std::lock_guard lock(mutex_);
  return error_ != nullptr;
}

Memory Frame::allocate(std::size_t output, const Shape& shape, bool zeroed)
{
  const std::lock_guard lock(mutex_);
  if (outputs_[output].port().onDevice || deferred_) {
    engine_.device().makeCurrent();
  }
  return outputs_[output].allocate(shape, zeroed || mustSplit_);
}

void Frame::addResponseParameter(Parameter parameter)
{
  first();
  const std::lock_guard lock(mutex_);
  for (Parameter& earlier : responseParameters_) {
    if (earlier.key() == parameter.key()) {
      earlier = std::move(parameter);
      return;
    }
  }
  responseParameters_.push_back(std::move(parameter));
}

const Parameters& Frame::parameters()
{
  const std::lock_guard lock(mutex_);
  return first().parameters();
}

bool Frame::send()
{
  Exchange& exchange = first();
  if (!exchange.streaming) {
    raise(
        {"send() is for streams; add model_transaction_policy { decoupled: "
         "true } to config.pbtxt, or in a test call Runner::stream"});
  }
  const std::lock_guard lock(mutex_);
  const bool listening = !error_ && !exchange.error && !exchange.cancelled();
  const std::exception_ptr error = attempt([&] {
    engine_.device().makeCurrent();
    engine_.device().finishWork();
    if (listening) {
      deliver();
      if (!exchange.error) {
        exchange.send();
      }
    }
  });
  if (error) {
    engine_.inspect(error);
    engine_.inspect(attempt([this] { engine_.device().wait(); }));
    error_ = error_ ? error_ : error;
  }
  clearOutputs();
  return listening && !error_ && !exchange.error;
}

void Frame::adopt(const std::shared_ptr<PendingCall>& call)
{
  first();
  const std::lock_guard lock(mutex_);
  calls_.erase(
      std::remove_if(
          calls_.begin(), calls_.end(),
          [](const auto& earlier) { return earlier.expired(); }),
      calls_.end());
  calls_.emplace_back(call);
}

Exchange& Frame::first() const
{
  if (!isOpen()) {
    raise({"this request has ended; request().defer() keeps one open"});
  }
  return *exchanges_.front();
}

bool Frame::requested(std::size_t output) const noexcept
{
  return std::any_of(exchanges_.begin(), exchanges_.end(), [=](Exchange* each) {
    return each->requested[output] != 0;
  });
}

bool Frame::cancelled() const noexcept
{
  return std::all_of(exchanges_.begin(), exchanges_.end(), [](Exchange* each) {
    return each->cancelled();
  });
}

bool Frame::readsFrom(const Memory& memory) const noexcept
{
  return std::any_of(inputs_.begin(), inputs_.end(), [&](const auto& input) {
    return input.memory().overlaps(memory);
  });
}

// Nobody else holds the frame now, so nothing from here on needs the mutex.
void Frame::complete() noexcept
{
  if (deferred_) {
    timing_.computeEnd = nowNs();
  }
  if (!calls_.empty()) {
    quiesce();
  }
  if (!error_) {
    error_ = attempt([this] {
      if (deferred_) {
        engine_.device().makeCurrent();
        engine_.device().finishWork();
      }
      if (!exchanges_.front()->streaming) {
        requireOutputs();
      }
      deliver();
    });
  }
  if (error_) {
    engine_.inspect(error_);
    quiesce();
  }
  if (deferred_) {
    engine_.frames().forgetDeferred();
    deferred_ = false;
  }
  for (Exchange* exchange : exchanges_) {
    if (!exchange->error) {
      exchange->error = error_;
    }
    if (exchange->error) {
      engine_.recordFailure(*exchange);
    }
    Engine::end(*exchange, timing_);
  }
  close();
  engine_.exitIfAsked();
  engine_.frames().recycle(*this);
}

void Frame::requireOutputs()
{
  for (const OutputSlot& output : outputs_) {
    if (output.written()) {
      continue;
    }
    forEachTaker(
        exchanges(), output.port(), Shape{1},
        [&](Exchange& exchange, const Shape& /*own*/, std::size_t /*row*/) {
          if (exchange.cancelled()) {
            raise(ErrorCode::Cancelled, {"the request was cancelled"});
          }
          raise(
              {"output \"", output.port().name,
               "\" was requested, but the pipeline did not write it; call "
               "allocate or assign on it, with 0 elements if need be"});
        });
  }
}

void Frame::deliver()
{
  for (OutputSlot& output : outputs_) {
    if (output.written()) {
      output.deliver();
    }
  }
  engine_.device().wait();
  for (const Parameter& parameter : responseParameters_) {
    for (Exchange* exchange : exchanges_) {
      if (!exchange->error) {
        exchange->addParameter(parameter);
      }
    }
  }
}

// Until it returns, another model or the GPU may be using the requests' memory.
void Frame::quiesce() noexcept
{
  for (const std::weak_ptr<PendingCall>& each : calls_) {
    if (const std::shared_ptr<PendingCall> call = each.lock()) {
      call->orphan();
    }
  }
  calls_.clear();
  const Device& device = engine_.device();
  engine_.inspect(attempt([&] { device.makeCurrent(); }));
  const std::exception_ptr late = attempt([&] { device.finishWork(); });
  engine_.inspect(late);
  error_ = error_ ? error_ : late;
}

void Frame::clearOutputs() noexcept
{
  for (OutputSlot& output : outputs_) {
    output.clear();
  }
  responseParameters_.clear();
}

void Frame::close() noexcept
{
  if (deferred_) {
    engine_.frames().forgetDeferred();
  }
  exchanges_.clear();
  error_ = nullptr;
  for (InputSlot& input : inputs_) {
    input.clear();
  }
  clearOutputs();
}

}  // namespace triton_pipeline::detail
