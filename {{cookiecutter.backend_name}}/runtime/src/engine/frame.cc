#include "engine/frame.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/failure.h"
#include "core/text.h"
#include "engine/frame_pool.h"

namespace triton_pipeline::detail {

Frame::Frame(const FrameResources& resources, FramePool& pool)
    : RequestGroup(resources.environment, resources.config.lendsRequests()),
      pool_(pool),
      device_(resources.mover.device()),
      health_(resources.health),
      members_(resources.registration, &resources.config.signature),
      inputs_(resources.config.signature.inputs.size()),
      outputs_(resources.config.signature.outputs.size()),
      outputResources_{*this,        inputs_,
                       outputs_,     resources.mover,
                       wasDeferred_, resources.config.settings.maxOutputBytes}
{
  if (members_.inputs.size() != inputs_.size() ||
      members_.outputs.size() != outputs_.size()) {
    raise({"Inputs and Outputs must declare the same tensors every time"});
  }
  for (const Port& port : resources.config.signature.inputs) {
    inputs_[port.index].attach(
        *members_.inputs[port.index], port, resources.mover);
  }
  for (const Port& port : resources.config.signature.outputs) {
    outputs_[port.index].attach(
        *members_.outputs[port.index], port, outputResources_);
  }
}

void Frame::start(Exchanges exchanges, bool mayRunAgain, std::uint64_t time)
{
  open(exchanges);
  state_ = State::Running;
  users_ = 1;
  wasDeferred_ = false;
  const Exchange& front = exchanges.front();
  outputResources_.mayWriteInPlace =
      lends_ && !mayRunAgain && !front.streaming && !front.iterative;
  responses_ = 0;
  usedSinceTrim_ = true;
  timing = {time, time, time};
}

void Frame::collectInputs()
{
  device_.forgetError();  // the server calls CUDA in this thread too
  for (InputSlot& input : inputs_) {
    input.start(exchanges(), lends_);
  }
  const auto copies = [](const InputSlot& input) { return input.copies(); };
  if (std::any_of(inputs_.begin(), inputs_.end(), copies)) {
    device_.wait();
  }
  for (InputSlot& input : inputs_) {
    input.finish(exchanges());
  }
}

void Frame::checkCall()
{
  device_.requireNoCapture();
  // Waiting would hold up the GPU work that a deferring pipeline left running.
  if (wasDeferred_) {
    device_.checkLaunches();
  } else {
    device_.makeCurrent();
    device_.finishWork();
  }
  // Joined requests run again alone only for what goes wrong in the call.
  const std::lock_guard lock(mutex());
  if (joined() && isOpen()) {
    sealOutputs();
  }
  if (needsOwnCalls()) {
    raise({"its results cannot be split among the clients"});
  }
}

void Frame::endCall(std::uint64_t time) noexcept
{
  std::unique_lock lock(mutex());
  if (state_ == State::Deferred) {
    state_ = State::Waiting;
  } else if (state_ == State::Running) {
    end();
    lock.unlock();
    answer(time);
  }
}

void Frame::defer()
{
  if (wasDeferred_) {
    raise({"this request is deferred already; move the handle instead"});
  }
  pool_.addDeferred();
  state_ = State::Deferred;
  wasDeferred_ = true;
  claims_ = 1;
  ++users_;
  // Only this thread knows, and the request may end before the call does.
  failLocked(attempt([this] { device_.checkLaunches(); }));
}

void Frame::addClaim() noexcept
{
  const std::lock_guard lock(mutex());
  ++claims_;
  ++users_;
}

void Frame::dropClaim(bool evenInCall) noexcept
{
  std::unique_lock lock(mutex());
  if (--claims_ > 0 || state_ == State::Ended) {
    return;
  }
  if (state_ == State::Deferred && !evenInCall) {
    state_ = State::Running;
    return;
  }
  if (state_ == State::Deferred) {
    keepState();
  }
  end();
  lock.unlock();
  answer(nowNs());
  health_.exitIfAsked();
}

bool Frame::cancel() noexcept
{
  {
    const std::lock_guard lock(mutex());
    if (!isOpen() || wasDeferred_ || allFailed()) {
      return false;
    }
    end();
  }
  waitForReaders();
  return true;
}

bool Frame::takeOver() noexcept
{
  // send() holds the mutex while it waits for the GPU, which may be what hangs.
  std::unique_lock lock(mutex(), std::try_to_lock);
  for (int tries = 0; !lock && tries < 1000; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    static_cast<void>(lock.try_lock());
  }
  if (!lock || !isOpen()) {
    return false;
  }
  ++users_;
  keepState();
  end();
  lock.unlock();
  dropCalls();
  return true;
}

void Frame::end() noexcept
{
  state_ = State::Ended;
  close();
}

bool Frame::fail(const std::exception_ptr& error, bool overrides) noexcept
{
  const std::lock_guard lock(mutex());
  if (!isOpen()) {
    health_.inspect(error);
    return false;
  }
  failLocked(error, overrides);
  return true;
}

void Frame::failLocked(const std::exception_ptr& error, bool overrides) noexcept
{
  if (!error) {
    return;
  }
  health_.inspect(error);
  for (Exchange* exchange : exchanges()) {
    if (overrides || !exchange->error) {
      exchange->error = error;
    }
  }
}

bool Frame::allFailed() noexcept
{
  const Exchanges all = exchanges();
  return std::all_of(all.begin(), all.end(), [](const Exchange* each) {
    return each->error != nullptr;
  });
}

// Until it returns, another model or the GPU may be using the requests' memory.
// Gives what the GPU's work failed with.
std::exception_ptr Frame::waitForReaders() noexcept
{
  dropCalls();
  health_.inspect(attempt([this] { device_.makeCurrent(); }));
  std::exception_ptr late = attempt([this] { device_.finishWork(); });
  health_.inspect(late);
  return late;
}

void Frame::clearOutputs() noexcept
{
  for (OutputSlot& output : outputs_) {
    output.clear();
  }
  responseParameters_.clear();
  outputResources_.firstWrite = 0;
}

void Frame::release() noexcept
{
  if (--users_ > 0) {
    return;
  }
  state_ = State::Idle;
  forgetCopies();
  for (InputSlot& input : inputs_) {
    input.clear();
  }
  clearOutputs();
  pool_.recycle(*this);
}

void Frame::trimIfUnused() noexcept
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

}  // namespace triton_pipeline::detail
