#include "engine/scheduler.h"

#include <algorithm>

#include "core/failure.h"
#include "crash/report.h"
#include "crash/user_code.h"
#include "engine/admission.h"
#include "services/supply.h"

namespace triton_pipeline::detail {
namespace {

// Unlike a thread's id, it is never used again.
std::uint64_t threadNumber() noexcept
{
  static std::atomic<std::uint64_t> threads{0};
  thread_local const std::uint64_t number = ++threads;
  return number;
}

}  // namespace

Scheduler::Scheduler(const FrameResources& resources)
    : environment_(resources.environment),
      config_(resources.config),
      health_(resources.health),
      frames_(resources),
      sequences_(
          environment_.device, config_.sequences,
          config_.settings.maxSequences),
      watchdog_(resources, frames_, queue_)
{
  frames_.recycle(frames_.acquire());  // a bad declaration then fails the load
}

Execution Scheduler::execute(
    PipelineBase& pipeline, Exchanges exchanges) noexcept
{
  timing_ = {nowNs(), 0, 0};
  keepReporting(timing_.start);
  std::size_t rows = 0;
  {
    const Sequences::Busy busy(sequences_);
    const std::lock_guard watched(watchdog_);
    for (Exchange* exchange : exchanges) {
      rows += admit(*exchange, exchanges.size()) ? exchange->rows : 0;
    }
    while (!queue_.empty()) {
      run(pipeline, queue_.takeGroup(environment_.model));
    }
  }
  const bool called = timing_.computeStart != 0;
  if (called) {
    environment_.model.reportUnreadParameters();
  }
  frames_.trimIdle();
  health_.exitIfAsked();
  return {called ? rows : 0, timing_};
}

// Queues the request, or else ends it.
bool Scheduler::admit(Exchange& exchange, std::size_t batchSize) noexcept
{
  bool real = true;
  const std::exception_ptr error = attempt([&] {
    real = exchange.readSequence();
    if (!real) {
      return;
    }
    health_.require();
    if (exchange.sequence.id) {
      environment_.device.makeCurrent();  // a state may be destroyed
      sequences_.attach(exchange.sequence);
    }
    if (exchange.cancelled()) {
      throwCancelled();
    }
    exchange.readTensors();
    supplyInputs(exchange, config_.signature);
    checkInputs(exchange, config_.signature);
    exchange.parameters();  // a crash's dump could not read them
    queue_.reserve(batchSize);
  });
  if (error || !real) {
    health_.inspect(error);
    rejectRequest(exchange, error);
    return false;
  }
  queue_.add(exchange);
  return true;
}

// runPipeline gets the group in one frame, and runBatch in one frame each.
void Scheduler::run(PipelineBase& pipeline, Exchanges group) noexcept
{
  const bool mayRunAgain =
      group.size() > 1 && std::all_of(group.begin(), group.end(), isRepeatable);
  inCall_.clear();
  if (config_.signature.takesBatches) {
    for (Exchange* exchange : group) {
      prepareFrame({&exchange, 1}, mayRunAgain);
    }
  } else {
    prepareFrame(group, mayRunAgain);
  }
  if (inCall_.empty()) {
    return;
  }
  const std::exception_ptr error = call(pipeline);
  ErrorSource source = ErrorSource::ThisRequest;
  if (group.size() > 1) {
    source = mayRunAgain ? ErrorSource::FoundByRerun : ErrorSource::Unknown;
  }
  health_.inspect(error);
  if (error && mayRunAgain && !health_.dead()) {
    environment_.model.log(
        LogLevel::Warning,
        {group.size(),
         " requests shared a call that failed, and each runs again alone: ",
         Failure(error).message()});
  }
  for (Frame* frame : inCall_) {
    conclude(*frame, error, source);
  }
}

// Adds a frame with their inputs to the call, or else ends the requests.
void Scheduler::prepareFrame(Exchanges exchanges, bool mayRunAgain) noexcept
{
  Frame* frame = nullptr;
  std::exception_ptr error = attempt([&] {
    health_.require();
    environment_.device.makeCurrent();
    frame = &frames_.acquire();
    frame->start(exchanges, mayRunAgain, timing_.start);
  });
  if (error) {
    if (frame != nullptr) {
      frames_.recycle(*frame);
    }
    health_.inspect(error);
    for (Exchange* exchange : exchanges) {
      rejectRequest(*exchange, error);
    }
    return;
  }
  error = attempt([&] {
    frame->collectInputs();
    groupsInCall_.reserve(inCall_.size() + 1);
    inCall_.push_back(frame);
  });
  if (error) {
    conclude(
        *frame, error,
        frame->joined() ? ErrorSource::FoundByRerun : ErrorSource::ThisRequest);
  }
}

std::exception_ptr Scheduler::call(PipelineBase& pipeline) noexcept
{
  const std::uint64_t began = nowNs();
  if (timing_.computeStart == 0) {
    timing_.computeStart = began;
  }
  for (Frame* frame : inCall_) {
    frame->timing.computeStart = began;
  }
  groupsInCall_.assign(inCall_.begin(), inCall_.end());
  environment_.current.enter(
      groupsInCall_, config_.signature.takesBatches, frames_.anyDeferred());
  watchdog_.enterPipeline(*inCall_.front());
  std::exception_ptr error = attempt([&] { invoke(pipeline); });
  if (error) {
    environment_.device.endCapture();
  }
  watchdog_.leavePipeline();
  environment_.current.leave();
  if (environment_.blockedByCall.exchange(false)) {
    environment_.model.host().noteUnblocked(&environment_);
  }
  timing_.computeEnd = nowNs();
  if (!error && inCall_.size() > 1) {
    for (Frame* frame : inCall_) {
      if (const LockedRequest open{frame->ref()}) {
        open->first().noteReturned();
      }
    }
  }
  return error;
}

void Scheduler::invoke(PipelineBase& pipeline)
{
  // Triton keeps to one thread, but a tp::Runner may be called from several.
  std::vector<std::uint64_t>& threads = initializedThreads_;
  if (std::count(threads.begin(), threads.end(), threadNumber()) == 0) {
    const UserCode running(
        environment_, "initializeThread", groupsInCall_.data(),
        groupsInCall_.size());
    threads.reserve(threads.size() + 1);
    pipeline.initializeThread();
    threads.push_back(threadNumber());
  }
  const bool batch = config_.signature.takesBatches;
  const UserCode running(
      environment_, batch ? "runBatch" : "runPipeline", groupsInCall_.data(),
      groupsInCall_.size());
  if (batch) {
    pipeline.invokeBatch(inCall_);
  } else {
    pipeline.invoke(*inCall_.front());
  }
  for (Frame* frame : inCall_) {
    frame->checkCall();
  }
}

void Scheduler::conclude(
    Frame& frame, const std::exception_ptr& error, ErrorSource source) noexcept
{
  health_.inspect(error);
  if (error && source == ErrorSource::FoundByRerun && !health_.dead() &&
      frame.cancel()) {
    // One bad request must not take the others down with it.
    for (Exchange* exchange : frame.exchanges()) {
      if (exchange->error) {
        rejectRequest(*exchange, exchange->error);
      } else {
        queue_.addRerun(*exchange);
      }
    }
  } else {
    if (error && !frame.fail(error, source == ErrorSource::ThisRequest)) {
      environment_.model.log(
          LogLevel::Error, {"the pipeline failed after its request had ended: ",
                            Failure(error).message()});
    }
    frame.endCall(timing_.computeEnd);
  }
  frame.release();
}

void Scheduler::stop() noexcept
{
  // When instance_group changes, Triton does not wait for deferred requests.
  frames_.waitForAll();
  watchdog_.stop();
  attempt([this] { environment_.device.makeCurrent(); });
  sequences_.close();
}

}  // namespace triton_pipeline::detail
