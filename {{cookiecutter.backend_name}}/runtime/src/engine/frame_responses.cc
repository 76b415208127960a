// How what a pipeline wrote in a frame becomes responses.
#include <algorithm>
#include <utility>

#include "core/failure.h"
#include "core/text.h"
#include "engine/frame_pool.h"
#include "services/dumper.h"
#include "services/environment.h"
#include "services/sequences.h"

namespace triton_pipeline::detail {

void finishRequest(Exchange& exchange, const Timing& timing) noexcept
{
  if (SequenceStep& step = exchange.sequence; step.state) {
    if (exchange.rescheduled && exchange.cancelled()) {
      exchange.keepFirstError(attempt(throwCancelled));
    }
    step.state->ended = !exchange.rescheduled || exchange.error;
    step.state.reset();
    step.lent.clear();
  }
  exchange.finish(timing);
}

void rejectRequest(Exchange& exchange, const std::exception_ptr& error) noexcept
{
  exchange.error = error;
  const std::uint64_t now = nowNs();
  finishRequest(exchange, {now, now, now});
}

void Frame::finishRequests(const Device& device) noexcept
{
  if (wasDeferred_) {
    pool_.removeDeferred();
  }
  Dumper* dumper = environment().model.dumper();
  for (Exchange* exchange : exchanges()) {
    if (exchange->error && dumper != nullptr) {
      dumper->save(*exchange, device);
    }
    finishRequest(*exchange, timing);
  }
}

void Frame::answer(std::uint64_t computeEnd) noexcept
{
  timing.computeEnd = std::max(timing.computeStart, computeEnd);
  writeResponses();
  attempt([this] { reportUnreadParameters(); });
  finishRequests(device_);
}

// A call that failed may not have got as far as reading them.
void Frame::reportUnreadParameters()
{
  if (first().error || first().rescheduled) {
    return;
  }
  LoadedModel& model = environment().model;
  for (const Parameter& sent : first().parameters()) {
    if (const std::string line = model.requestKeys().warningFor(sent);
        !line.empty()) {
      model.log(LogLevel::Warning, {line});
    }
  }
}

bool Frame::send(const std::exception_ptr& failure)
{
  const std::lock_guard lock(mutex());
  return sendLocked(failure);
}

bool Frame::sendLocked(const std::exception_ptr& failure)
{
  if (!isOpen() && health_.dead()) {
    return false;  // the watchdog has taken it over
  }
  if (!isOpen()) {
    throwEnded();
  }
  Exchange& exchange = first();
  if (!exchange.streaming) {
    raise(
        {failure ? "sendError" : "send",
         "() is for streams; add model_transaction_policy { decoupled: "
         "true } to config.pbtxt, or in a test call Runner::stream"});
  }
  if (failure && Failure(failure).fatal()) {
    failLocked(failure);
  }
  const bool listening = !exchange.error && !exchange.cancelled();
  const std::exception_ptr error = attempt([&] {
    device_.makeCurrent();
    device_.finishWork();
    if (listening && !failure) {
      sealOutputs();
      deliver();
    }
    if (listening && !exchange.error) {
      timeResponse(false);
      exchange.send(failure);
    }
  });
  if (error) {
    failLocked(error);
    health_.inspect(attempt([this] { device_.wait(); }));
  }
  clearOutputs();
  return listening && !exchange.error;
}

// Gives each request its outputs or its error. Afterwards nothing uses the
// requests' memory.
void Frame::writeResponses() noexcept
{
  if (hasCalls()) {
    failLocked(waitForReaders());
  }
  bool failed = allFailed();
  if (!failed) {
    const std::exception_ptr error = attempt([this] {
      if (wasDeferred_) {
        device_.makeCurrent();
        device_.finishWork();
      }
      sealOutputs();
      if (!first().streaming) {
        requireOutputs();
      }
      deliver();
    });
    failLocked(error);
    failed = error != nullptr;
  }
  if (failed) {
    failLocked(waitForReaders());
  }
  if (first().streaming) {
    timeResponse(
        outputResources_.firstWrite == 0 && responseParameters_.empty());
  }
}

// Triton keeps statistics for each position in a stream, for ever.
void Frame::timeResponse(bool isEmpty) noexcept
{
  constexpr std::size_t kMostCounted = 1024;
  Exchange& exchange = first();
  exchange.responseTiming = {};
  if (isEmpty && exchange.rescheduled && !exchange.error) {
    return;
  }
  const std::uint64_t now = nowNs();
  const std::uint64_t start =
      std::max(std::exchange(lastResponse_, now), timing.computeStart);
  const std::uint64_t written = outputResources_.firstWrite;
  std::size_t& count =
      exchange.iterative ? exchange.sequence.state->responses : responses_;
  if (count++ < kMostCounted) {
    exchange.responseTiming = {
        start, isEmpty ? 0 : std::max(start, written != 0 ? written : now)};
  }
}

void Frame::sealOutputs()
{
  for (OutputSlot& output : outputs_) {
    output.seal();
  }
}

void Frame::requireOutputs()
{
  for (const OutputSlot& output : outputs_) {
    if (!output.forgotten()) {
      continue;
    }
    if (output.port().supply == Supply::State && !first().cancelled()) {
      raise(
          {"output \"", output.port().name,
           "\" is the sequence's state, but the pipeline did not write it; "
           "call omit on it to keep the state as it is"});
    }
    forEachTaker(
        exchanges(), output.port(), Shape{1},
        [&](Exchange& exchange, const Shape& /*own*/, std::size_t /*first*/,
            std::size_t /*count*/) {
          if (exchange.cancelled()) {
            throwCancelled();
          }
          raise(
              {"output \"", output.port().name,
               "\" was requested, but the pipeline did not write it; call "
               "allocate, assign or appender on it, with 0 elements if need "
               "be, or omit"});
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
  device_.wait();
  if (first().sequence.state && !first().error) {
    for (OutputSlot& output : outputs_) {
      if (output.written() && output.port().supply == Supply::State) {
        output.carry();
      }
    }
  }
  for (const Parameter& parameter : responseParameters_) {
    for (Exchange* exchange : exchanges()) {
      if (exchange->responds()) {
        exchange->addParameter(parameter);
      }
    }
  }
}

}  // namespace triton_pipeline::detail
