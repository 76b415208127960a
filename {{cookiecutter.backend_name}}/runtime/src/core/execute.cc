// How the engine turns a batch of requests into calls of the pipeline.
#include <algorithm>

#include "core/admission.h"
#include "core/engine.h"

namespace triton_pipeline::detail {
namespace {

// Running these twice would repeat responses, or changes to their state.
bool isRepeatable(const Exchange& exchange)
{
  return !exchange.streaming && !exchange.sequence.id;
}

}  // namespace

Execution Engine::execute(Exchanges exchanges) noexcept
{
  execution_ = {0, {nowNs(), 0, 0}};
  executingThread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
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
    const Exchanges left(next, static_cast<std::size_t>(last - next));
    if (signature().registration->takesBatches) {
      runTogether(left);
      break;
    }
    const std::size_t joined = moveJoinableToFront(left);
    runJoined({next, joined});
    next += joined;
  }
  if (execution_.timing.computeStart != 0) {
    execution_.rows = rows;
    model_.reportUnreadParameters();
  }
  if (++executions_ % Buffer::kPatience == 0) {
    frames_.trimIdle();
  }
  exitIfAsked();
  return execution_;
}

bool Engine::admit(Exchange& exchange) noexcept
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
    checkInputs(exchange, signature());
  });
  if (error || !real) {
    turnAway(exchange, error);
  }
  return real && !error;
}

void Engine::turnAway(
    Exchange& exchange, const std::exception_ptr& error) noexcept
{
  inspect(error);
  exchange.error = error;
  const std::uint64_t start = execution_.timing.start;
  end(exchange, {start, start, start});
}

void Engine::end(Exchange& exchange, const Timing& timing) noexcept
{
  exchange.sequence.state.reset();
  exchange.finish(timing);
}

std::size_t Engine::moveJoinableToFront(Exchanges exchanges) const noexcept
{
  Exchange** end = exchanges.begin() + 1;
  if (model_.joins() && !defers_ && isRepeatable(exchanges.front())) {
    for (Exchange** other = end; other != exchanges.end(); ++other) {
      if (isRepeatable(**other) && canJoin(exchanges.front(), **other)) {
        std::rotate(end++, other, other + 1);
      }
    }
  }
  return static_cast<std::size_t>(end - exchanges.begin());
}

// Null where it could not, and has ended the exchanges.
Frame* Engine::open(Exchanges exchanges, bool repeatable) noexcept
{
  Frame* frame = nullptr;
  const std::exception_ptr error = attempt([&] {
    health_.require();
    device_.makeCurrent();
    frame = &frames_.acquire();
    frame->open(exchanges, repeatable, execution_.timing.start);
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

template <typename Work>
std::exception_ptr Engine::compute(Timing& timing, Work work) noexcept
{
  Timing& whole = execution_.timing;
  timing = {whole.start, nowNs(), 0};
  std::exception_ptr error = attempt(work);
  current_.store(nullptr, std::memory_order_release);
  timing.computeEnd = whole.computeEnd = nowNs();
  if (whole.computeStart == 0) {
    whole.computeStart = timing.computeStart;
  }
  return error;
}

void Engine::runJoined(Exchanges exchanges) noexcept
{
  const bool joined = exchanges.size() > 1;
  Frame* frame = open(exchanges, joined);
  if (frame == nullptr) {
    return;
  }
  std::exception_ptr error = attempt([&] { frame->collect(); });
  if (!error) {
    Timing timing;
    error = compute(timing, [&] {
      current_.store(frame, std::memory_order_release);
      pipeline_->invoke(*frame);
      frame->settle();
    });
    frame->setTiming(timing);
  }
  if (error) {
    frame->fail(error, true);
  }
  if ((error || frame->mustSplit()) && joined && !health_.dead() &&
      frame->withdraw()) {
    runAgainAlone(exchanges);
    return;
  }
  frame->release();
}

void Engine::runTogether(Exchanges exchanges) noexcept
{
  const bool repeatable =
      exchanges.size() > 1 &&
      std::all_of(exchanges.begin(), exchanges.end(), [](Exchange* each) {
        return isRepeatable(*each);
      });
  together_.clear();
  for (Exchange*& exchange : exchanges) {
    Frame* frame = open({&exchange, 1}, repeatable);
    if (frame == nullptr) {
      continue;
    }
    const std::exception_ptr error = attempt([&] {
      frame->collect();
      together_.push_back(frame);
    });
    if (error) {
      frame->fail(error);
      frame->release();
    }
  }
  if (together_.empty()) {
    return;
  }

  Timing timing;
  const std::exception_ptr error = compute(timing, [this] {
    pipeline_->invokeBatch(together_);
    for (const Frame* frame : together_) {
      frame->settle();
    }
  });
  inspect(error);
  std::size_t again = 0;
  for (Frame* frame : together_) {
    frame->setTiming(timing);
    Exchange* exchange = &frame->exchanges().front();
    if (error && repeatable && !health_.dead() && !frame->failed() &&
        frame->withdraw()) {
      exchanges.begin()[again++] = exchange;
      continue;
    }
    if (error) {
      frame->fail(error, exchanges.size() == 1);
    }
    frame->release();
  }
  runAgainAlone({exchanges.begin(), again});
}

// One bad request must not take the others down with it.
void Engine::runAgainAlone(Exchanges exchanges) noexcept
{
  for (Exchange*& exchange : exchanges) {
    if (exchange->answered) {
      turnAway(*exchange, exchange->error);
    } else if (signature().registration->takesBatches) {
      runTogether({&exchange, 1});
    } else {
      runJoined({&exchange, 1});
    }
  }
}

}  // namespace triton_pipeline::detail
