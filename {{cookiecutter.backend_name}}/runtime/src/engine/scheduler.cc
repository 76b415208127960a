#include "engine/scheduler.h"

#include <algorithm>

#include "core/failure.h"
#include "engine/admission.h"
#include "services/dumper.h"

namespace triton_pipeline::detail {
namespace {

// Running these twice would repeat responses, or changes to their state.
bool isRepeatable(const Exchange* exchange)
{
  return !exchange->streaming && !exchange->sequence.id;
}

void finish(Exchange& exchange, const Timing& timing) noexcept
{
  exchange.sequence.state.reset();
  exchange.finish(timing);
}

}  // namespace

Scheduler::Scheduler(const FrameResources& resources)
    : model_(resources.environment.model),
      config_(resources.config),
      device_(resources.environment.device),
      current_(resources.environment.current),
      health_(resources.health),
      frames_(resources),
      sequences_(device_, config_.sequences, config_.settings.maxSequences)
{
  frames_.recycle(frames_.acquire());
}

Execution Scheduler::execute(
    PipelineBase& pipeline, Exchanges exchanges) noexcept
{
  execution_ = {0, {nowNs(), 0, 0}};
  const Sequences::Busy busy(sequences_);

  Exchange** next = exchanges.begin();
  Exchange** last = next;
  std::size_t rows = 0;
  for (Exchange* exchange : exchanges) {
    if (admit(*exchange)) {
      rows += exchange->rows;
      *last++ = exchange;
    }
  }
  while (next != last) {
    const std::size_t size =
        moveGroupToFront({next, static_cast<std::size_t>(last - next)});
    run(pipeline, {next, size});
    next += size;
  }
  if (execution_.timing.computeStart != 0) {
    execution_.rows = rows;
    model_.reportUnreadParameters();
  }
  if (++executions_ % Buffer::kPatience == 0) {
    frames_.trimIdle();
  }
  health_.exitIfAsked();
  return execution_;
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
    if (exchange.cancelled()) {
      raise(ErrorCode::Cancelled, {"the request was cancelled"});
    }
    exchange.readTensors();
    checkInputs(exchange, config_.signature);
  });
  if (error || !real) {
    turnAway(exchange, error);
  }
  return real && !error;
}

// A group is what one call of the pipeline gets.
std::size_t Scheduler::moveGroupToFront(Exchanges exchanges) const noexcept
{
  if (config_.signature.takesBatches) {
    return exchanges.size();
  }
  Exchange** end = exchanges.begin() + 1;
  if (model_.joins() && isRepeatable(&exchanges.front())) {
    for (Exchange** other = end; other != exchanges.end(); ++other) {
      if (isRepeatable(*other) && canJoin(exchanges.front(), **other)) {
        std::rotate(end++, other, other + 1);
      }
    }
  }
  return static_cast<std::size_t>(end - exchanges.begin());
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
  for (Exchange** each = group.begin(); each != again; ++each) {
    if ((*each)->error) {
      turnAway(**each, (*each)->error);
    } else {
      run(pipeline, {each, 1});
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
  std::exception_ptr error = attempt([&] {
    if (config_.signature.takesBatches) {
      pipeline.invokeBatch(inCall_);
    } else {
      current_.enter(*inCall_.front(), deferred_ > 0);
      pipeline.invoke(*inCall_.front());
    }
    for (const Frame* frame : inCall_) {
      frame->checkCall();
    }
  });
  current_.leave();
  execution_.timing.computeEnd = nowNs();
  return error;
}

// Appends the frame's exchanges at `again` where they are to run again, and
// gives the new end.
Exchange** Scheduler::conclude(
    Frame& frame, const std::exception_ptr& error, Blame blame,
    Exchange** again) noexcept
{
  health_.inspect(error);
  if (error && blame.repeatable && !health_.dead() && frame.withdraw()) {
    if (const Port* output = frame.ambiguousOutput()) {
      model_.stopJoining(
          {"output \"", output->name,
           "\" is assigned from a flat range, which does not say whose each "
           "element is; call allocate with its extents, or assign a tp::View "
           "of its rank"});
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
  if (frame.wasDeferred()) {
    --deferred_;
  }
  for (Exchange* exchange : frame.exchanges()) {
    if (exchange->error && model_.dumper() != nullptr) {
      model_.dumper()->save(*exchange, device_);
    }
    finish(*exchange, frame.timing);
  }
}

// The instance may be destroyed as soon as its last frame is back.
void Scheduler::leave(Frame& frame) noexcept
{
  if (frame.leave()) {
    frame.reset();
    frames_.recycle(frame);
  }
}

void Scheduler::turnAway(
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
  attempt([this] { device_.makeCurrent(); });
  sequences_.close();
}

}  // namespace triton_pipeline::detail
