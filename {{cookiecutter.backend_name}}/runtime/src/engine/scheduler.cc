#include "engine/scheduler.h"

#include <algorithm>

#include "core/failure.h"
#include "crash/report.h"
#include "crash/user_code.h"
#include "engine/admission.h"
#include "services/dumper.h"
#include "services/supply.h"

namespace triton_pipeline::detail {
namespace {

[[noreturn, gnu::cold]] void throwCancelled()
{
  raise(ErrorCode::Cancelled, {"the request was cancelled"});
}

[[gnu::noinline]] void endStep(Exchange& exchange) noexcept
{
  if (exchange.rescheduled && !exchange.error && exchange.cancelled()) {
    exchange.error = attempt(throwCancelled);
  }
  SequenceStep& step = exchange.sequence;
  step.state->ended = !exchange.rescheduled || exchange.error;
  step.state.reset();
  step.lent.clear();
}

void finish(Exchange& exchange, const Timing& timing) noexcept
{
  if (exchange.sequence.state) {
    endStep(exchange);
  }
  exchange.finish(timing);
}

// Unlike a thread's id, it is never used again.
std::uint64_t threadNumber() noexcept
{
  static std::atomic<std::uint64_t> threads{0};
  thread_local std::uint64_t number = 0;
  return number != 0 ? number : number = ++threads;
}

}  // namespace

Scheduler::Scheduler(const FrameResources& resources)
    : environment_(resources.environment),
      model_(resources.environment.model),
      config_(resources.config),
      device_(resources.environment.device),
      current_(resources.environment.current),
      health_(resources.health),
      frames_(resources),
      sequences_(device_, config_.sequences, config_.settings.maxSequences),
      simple_(
          config_.lendsRequests() && !config_.signature.takesBatches &&
          !config_.sequences)
{
  frames_.recycle(frames_.acquire());
  if (const double limit = config_.settings.maxRequestSeconds; limit > 0) {
    const std::chrono::duration<double> interval(
        std::clamp(limit / 10, 0.005, 1.0));
    watchdog_ = std::make_unique<Ticker>(
        std::chrono::duration_cast<std::chrono::nanoseconds>(interval),
        [this] { attempt([this] { giveUpIfOverdue(); }); });
  }
}

Execution Scheduler::execute(
    PipelineBase& pipeline, Exchanges exchanges) noexcept
{
  const std::uint64_t start = nowNs();
  execution_ = {0, {start, 0, 0}};
  keepReporting(start);
  if (simple_ && exchanges.size() == 1 && !exchanges.front().sequence.id) {
    runLone(pipeline, &exchanges.front());
  } else {
    runMany(pipeline, exchanges);
  }
  if (execution_.rows > 0) {
    model_.reportUnreadParameters();
  }
  if (++executions_ % Buffer::kPatience == 0) {
    frames_.trimIdle();
  }
  health_.exitIfAsked();
  return execution_;
}

// The usual request: runMany's steps, with nothing to group, to run again, or
// to share with another thread. All that is not marked noinline is inlined.
[[gnu::flatten]] inline void Scheduler::runLone(
    PipelineBase& pipeline, Exchange* exchange) noexcept
{
  Frame& frame = frames_.spare();
  try {
    health_.require();
    read(*exchange);
    device_.makeCurrent();
  } catch (...) {
    turnAway(*exchange, std::current_exception());
    return;
  }
  frame.start({&exchange, 1}, false, execution_.timing.start);
  try {
    frame.collectInputs();
    execution_.rows = exchange->rows;
    frame.timing.computeStart = execution_.timing.computeStart = nowNs();
    RequestGroup* const group = &frame;
    current_.enter(group, false);
    runUserCode(pipeline, "runPipeline", &group, 1, [&] {
      pipeline.invoke(frame);
      frame.checkCall();
    });
  } catch (...) {
    frame.fail(std::current_exception(), true);
  }
  endCall();
  frame.returnFromCall();
  frame.timing.computeEnd = execution_.timing.computeEnd;
  frame.writeResponses();
  finishRequest(*exchange, frame.timing, device_);
  frame.reset();
}

[[gnu::noinline]] void Scheduler::runMany(
    PipelineBase& pipeline, Exchanges exchanges) noexcept
{
  const Sequences::Busy busy(sequences_);
  std::unique_lock watched(watched_, std::defer_lock);
  if (watchdog_) {
    watched.lock();
  }
  next_ = last_ = exchanges.begin();
  std::size_t rows = 0;
  for (Exchange* exchange : exchanges) {
    if (admit(*exchange)) {
      rows += exchange->rows;
      *last_++ = exchange;
    }
  }
  while (next_ != last_) {
    run(pipeline, takeGroup());
  }
  execution_.rows = execution_.timing.computeStart != 0 ? rows : 0;
}

bool Scheduler::admit(Exchange& exchange) noexcept
{
  bool real = true;
  const std::exception_ptr error = attempt([&] {
    real = exchange.readSequence();
    if (!real) {
      return;
    }
    health_.require();
    if (exchange.sequence.id) {
      device_.makeCurrent();  // a state may be destroyed
      sequences_.attach(exchange.sequence);
    }
    read(exchange);
  });
  if (error || !real) {
    turnAway(exchange, error);
  }
  return real && !error;
}

void Scheduler::read(Exchange& exchange) const
{
  if (exchange.cancelled()) {
    throwCancelled();
  }
  exchange.readTensors();
  if (config_.sequences) {
    supplyInputs(exchange, config_.signature);
  }
  checkInputs(exchange, config_.signature);
  if (model_.dumper() != nullptr) {
    exchange.parameters();  // a crash could not read them
  }
}

// A group is what one call of the pipeline gets.
Exchanges Scheduler::takeGroup() noexcept
{
  Exchange** first = next_++;
  if (alone_ > 0) {
    --alone_;
  } else if (config_.signature.takesBatches) {
    next_ = last_;
  } else if (model_.joins() && isRepeatable(*first)) {
    for (Exchange** other = next_; other != last_; ++other) {
      if (isRepeatable(*other) && canJoin(**first, **other)) {
        std::rotate(next_++, other, other + 1);
      }
    }
  }
  return {first, static_cast<std::size_t>(next_ - first)};
}

// runPipeline gets the group in one frame, and runBatch in one frame each.
void Scheduler::run(PipelineBase& pipeline, Exchanges group) noexcept
{
  const std::size_t perFrame =
      config_.signature.takesBatches ? 1 : group.size();
  const bool repeatable =
      group.size() > 1 && std::all_of(group.begin(), group.end(), isRepeatable);
  Exchange** again = group.begin();  // those to run again gather at the front

  inCall_.clear();
  for (Exchange** first = group.begin(); first != group.end();
       first += perFrame) {
    Frame* frame = start({first, perFrame}, repeatable);
    if (frame == nullptr) {
      continue;
    }
    const std::exception_ptr error = attempt([&] {
      frame->collectInputs();
      groupsInCall_.reserve(inCall_.size() + 1);
      inCall_.push_back(frame);
    });
    if (error) {
      again = conclude(*frame, error, {perFrame > 1, true}, again);
    }
  }
  if (!inCall_.empty()) {
    const std::exception_ptr error = call(pipeline);
    for (Frame* frame : inCall_) {
      again = conclude(
          *frame, error, {repeatable, perFrame == group.size()}, again);
    }
  }

  // One bad request must not take the others down with it.
  while (again != group.begin()) {
    Exchange* exchange = *--again;
    if (exchange->error) {
      turnAway(*exchange, exchange->error);
    } else {
      *--next_ = exchange;
      ++alone_;
    }
  }
}

// Null where it could not, and has ended the exchanges.
Frame* Scheduler::start(Exchanges exchanges, bool repeatable) noexcept
{
  Frame* frame = nullptr;
  const std::exception_ptr error = attempt([&] {
    health_.require();
    device_.makeCurrent();
    frame = &frames_.acquire();
    frame->start(exchanges, repeatable, execution_.timing.start);
  });
  if (!error) {
    return frame;
  }
  if (frame != nullptr) {
    frames_.recycle(*frame);
  }
  for (Exchange* exchange : exchanges) {
    turnAway(*exchange, error);
  }
  return nullptr;
}

std::exception_ptr Scheduler::call(PipelineBase& pipeline) noexcept
{
  const std::uint64_t began = nowNs();
  if (execution_.timing.computeStart == 0) {
    execution_.timing.computeStart = began;
  }
  for (Frame* frame : inCall_) {
    frame->timing.computeStart = began;
  }
  groupsInCall_.assign(inCall_.begin(), inCall_.end());
  const bool batch = config_.signature.takesBatches;
  current_.enter(batch ? nullptr : inCall_.front(), deferred_ > 0);
  if (watchdog_) {
    watched_.unlock();
  }
  std::exception_ptr error = attempt([&] {
    runUserCode(
        pipeline, batch ? "runBatch" : "runPipeline", groupsInCall_.data(),
        groupsInCall_.size(), [&] {
          if (batch) {
            pipeline.invokeBatch(inCall_);
          } else {
            pipeline.invoke(*inCall_.front());
          }
          for (Frame* frame : inCall_) {
            frame->checkCall();
          }
        });
  });
  if (watchdog_) {
    watched_.lock();
  }
  endCall();
  return error;
}

template <typename Invoke>
void Scheduler::runUserCode(
    PipelineBase& pipeline, const char* stage, RequestGroup* const* groups,
    std::size_t count, Invoke invoke)
{
  if (threadNumber() != lastThread_) {
    initializeThread(pipeline, groups, count);
  }
  const UserCode running(environment_, stage, groups, count);
  invoke();
}

void Scheduler::endCall() noexcept
{
  current_.leave();
  if (environment_.blockedByCall.load(std::memory_order_relaxed)) {
    environment_.blockedByCall = false;
    model_.host().noteUnblocked(&environment_);
  }
  execution_.timing.computeEnd = nowNs();
}

// Triton keeps to one thread, but a tp::Runner may be called from several.
[[gnu::cold, gnu::noinline]] void Scheduler::initializeThread(
    PipelineBase& pipeline, RequestGroup* const* groups, std::size_t count)
{
  const std::uint64_t thread = threadNumber();
  if (std::find(threads_.begin(), threads_.end(), thread) == threads_.end()) {
    const UserCode running(environment_, "initializeThread", groups, count);
    threads_.reserve(threads_.size() + 1);
    pipeline.initializeThread();
    threads_.push_back(thread);
  }
  lastThread_ = thread;
}

// Appends the frame's exchanges at `again` where they are to run again, and
// gives the new end.
Exchange** Scheduler::conclude(
    Frame& frame, const std::exception_ptr& error, Blame blame,
    Exchange** again) noexcept
{
  health_.inspect(error);
  if (error && blame.repeatable && !health_.dead() && frame.withdraw()) {
    if (const OutputSlot* output = frame.ambiguousOutput()) {
      model_.stopJoining(
          {"output \"", output->port().name, "\" ", output->ambiguity()});
    }
    again =
        std::copy(frame.exchanges().begin(), frame.exchanges().end(), again);
    leave(frame);
    return again;
  }
  if (error && !frame.fail(error, blame.certain)) {
    model_.log(
        LogLevel::Error, {"the pipeline failed after its request had ended: ",
                          Failure(error).message()});
  }
  if (frame.returnFromCall()) {
    frame.timing.computeEnd =
        std::max(frame.timing.computeStart, execution_.timing.computeEnd);
    answer(frame);
  }
  leave(frame);
  return again;
}

Frame& Scheduler::defer(const RequestRef& request)
{
  const LockedRequest locked(request);
  auto& frame = static_cast<Frame&>(*locked);
  if (frame.wasDeferred()) {
    raise({"this request is deferred already; move the handle instead"});
  }
  const std::size_t limit = config_.settings.maxDeferredRequests;
  if (const std::size_t pending = deferred_++; pending >= limit) {
    --deferred_;
    raise(
        ErrorCode::Unavailable,
        {pending, " deferred requests are pending, and the limit is ", limit,
         "; try again later, or raise the parameter max_deferred_requests"});
  }
  frame.defer();
  return frame;
}

void Scheduler::unclaim(Frame& frame, bool evenInCall) noexcept
{
  if (frame.unclaim(evenInCall)) {
    frame.timing.computeEnd = nowNs();
    answer(frame);
    health_.exitIfAsked();
  }
  leave(frame);
}

void Scheduler::answer(Frame& frame) noexcept
{
  frame.writeResponses();
  finishRequests(frame, device_);
}

void Scheduler::finishRequests(Frame& frame, const Device& device) noexcept
{
  if (frame.wasDeferred()) {
    --deferred_;
  }
  for (Exchange* exchange : frame.exchanges()) {
    finishRequest(*exchange, frame.timing, device);
  }
}

void Scheduler::finishRequest(
    Exchange& exchange, const Timing& timing, const Device& device) noexcept
{
  if (exchange.error && model_.dumper() != nullptr) {
    model_.dumper()->save(exchange, device);
  }
  finish(exchange, timing);
}

// The instance may be destroyed as soon as its last frame is back.
void Scheduler::leave(Frame& frame) noexcept
{
  if (frame.leave()) {
    frame.reset();
    frames_.recycle(frame);
  }
}

[[gnu::cold, gnu::noinline]] void Scheduler::turnAway(
    Exchange& exchange, const std::exception_ptr& error) noexcept
{
  health_.inspect(error);
  exchange.error = error;
  const std::uint64_t start = execution_.timing.start;
  finish(exchange, {start, start, start});
}

void Scheduler::stop() noexcept
{
  // When instance_group changes, Triton does not wait for deferred requests.
  frames_.waitForAll();
  watchdog_.reset();
  attempt([this] { device_.makeCurrent(); });
  sequences_.close();
}

}  // namespace triton_pipeline::detail
