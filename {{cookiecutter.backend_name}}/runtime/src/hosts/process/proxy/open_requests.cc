#include "hosts/process/proxy/open_requests.h"

#include <algorithm>

#include "core/types.h"
#include "services/dumper.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

std::size_t roomFor(const InputData& input)
{
  constexpr std::size_t kCacheLine = 64;
  return input.present ? (input.size + kCacheLine - 1) / kCacheLine * kCacheLine
                       : 0;
}

}  // namespace

void failAndDump(
    LoadedModel& model, Exchange& exchange, const std::exception_ptr& error,
    const Timing& timing) noexcept
{
  // One that has an error already was refused before it could run.
  if (!exchange.error) {
    exchange.error = error;
    if (model.dumper() != nullptr) {
      model.dumper()->save(exchange, Device(kHost));
    }
  }
  exchange.finish(timing);
}

OpenRequests::OpenRequests(LoadedModel& model, const Mover& mover, Child& child)
    : model_(model),
      mover_(mover),
      child_(child),
      onHost_(model.config().signature)
{
  for (auto* ports : {&onHost_.inputs, &onHost_.outputs}) {
    for (Port& port : *ports) {
      port.onDevice = false;
    }
  }
}

void OpenRequests::add(Exchanges batch, Writer& message, bool& taken)
{
  const std::lock_guard lock(mutex_);
  open_.reserve(open_.size() + batch.size());
  lastNews_ = nowNs();
  for (Exchange* exchange : batch) {
    open_.push_back({++numbered_, exchange, {}, lastNews_, true, false});
  }
  taken = true;
  inBatch_ = true;
  message.put(batch.size());
  for (auto open = open_.end() - static_cast<long>(batch.size());
       open != open_.end(); ++open) {
    Exchange& exchange = *open->exchange;
    Memory memory;
    if (!exchange.error) {
      exchange.keepFirstError(attempt([&] { memory = gatherInputs(*open); }));
    }
    const SequenceStep& step = exchange.sequence;
    const bool gone = exchange.error != nullptr;
    message.put(
        open->number, gone ? "" : exchange.id(), step.id, step.start, step.end,
        !gone && exchange.cancelled(), exchange.error);
    if (!exchange.error) {
      describeInputs(*open, memory.size, message);
    }
  }
}

Memory OpenRequests::gatherInputs(Open& open)
{
  std::size_t size = 0;
  for (const InputData& input : open.exchange->inputs) {
    size += roomFor(input);
  }
  open.inputs = child_.inputs.acquire(size);
  const Memory memory = child_.inputs.map(open.inputs, size);
  std::size_t offset = 0;
  for (const Port& port : onHost_.inputs) {
    const InputData& input = open.exchange->inputs[port.index];
    if (roomFor(input) > 0) {
      mover_.gather(
          {&open.exchange, 1}, port, memory.slice(offset, input.size), bounce_);
      offset += roomFor(input);
    }
  }
  return memory;
}

void OpenRequests::describeInputs(
    const Open& open, std::size_t size, Writer& message) const
{
  Exchange& exchange = *open.exchange;
  message.put(
      exchange.parameters(), exchange.traced, open.inputs.offset,
      open.inputs.capacity, size);
  std::size_t offset = 0;
  for (const InputData& input : exchange.inputs) {
    message.put(input.present);
    if (input.present) {
      message.put(input.type, input.shape, offset, input.size);
      offset += roomFor(input);
    }
  }
  message.put(exchange.requested);
}

bool OpenRequests::handle(Reader& message, Writer& reply)
{
  if (message.kind < Say::Send || message.kind > Say::AskTraceContext) {
    return false;
  }
  const std::lock_guard lock(mutex_);
  Open& open = find(message.count());
  Exchange& exchange = *open.exchange;
  if (message.kind == Say::Finish) {
    finish(open, message);
  } else if (message.kind == Say::Send) {
    requireSense(exchange.streaming && !exchange.error, "a second response");
    const std::exception_ptr failure = readResponse(open, message);
    if (exchange.error) {
      std::rethrow_exception(exchange.error);
    }
    exchange.send(failure);
  } else if (message.kind == Say::Span) {
    const std::string_view stage = message.text();
    const std::uint64_t start = message.count();
    exchange.addSpan(stage, start, std::max(start, message.count()));
  } else if (message.kind == Say::Returned) {
    open.returned = true;
  } else if (message.kind == Say::AskCancelled) {
    reply.put(exchange.cancelled());
  } else if (message.kind == Say::AskTimeout) {
    reply.put(exchange.timeout().count());
  } else {
    reply.put(exchange.traceContext());
  }
  return true;
}

OpenRequests::Open& OpenRequests::find(std::uint64_t number)
{
  const auto found = std::find_if(
      open_.begin(), open_.end(),
      [number](const Open& each) { return each.number == number; });
  requireSense(found != open_.end(), "a request that it does not have");
  return *found;
}

// Puts it in the open response, or gives the error that came in its place.
std::exception_ptr OpenRequests::readResponse(const Open& open, Reader& message)
{
  Exchange& exchange = *open.exchange;
  const std::uint64_t now = nowNs();
  const auto timeFrom = [&](std::uint64_t earliest) {
    const std::uint64_t time = message.count();
    return time == 0 ? 0 : std::clamp(time, earliest, now);
  };
  ResponseTiming& timing = exchange.responseTiming;
  timing.start = timeFrom(open.start);
  timing.firstWrite = timeFrom(timing.start);
  std::exception_ptr failure = message.error();
  if (!failure) {
    requireSense(!exchange.error, "an answer to a request that has failed");
    const Parameters parameters = message.parameters();
    readOutputs(message, exchange);
    deliver(exchange, parameters);
  }
  return failure;
}

// All is checked before any of it reaches the response, which cannot be undone.
void OpenRequests::readOutputs(Reader& message, const Exchange& exchange)
{
  outputs_.clear();
  for (std::uint64_t left = message.count(); left > 0; --left) {
    const std::uint64_t index = message.count();
    requireSense(
        index < onHost_.outputs.size() && exchange.requested[index] != 0,
        "an output that nobody asked for");
    const Port& port = onHost_.outputs[index];
    const auto same = [&port](const Output& each) {
      return each.port == &port;
    };
    requireSense(
        std::none_of(outputs_.begin(), outputs_.end(), same),
        "an output twice");
    const Shape shape = message.shape();
    const std::uint64_t size = message.count();
    const bool strings = port.type == DataType::Bytes;
    const std::optional<std::size_t> needed =
        product(shape, port.elementBytes());
    requireSense(
        fits(shape, port.wireBatchDims(), port.served) &&
            shape == shapeFor(exchange, port, shape) && needed &&
            (strings ? size >= *needed : size == *needed) &&
            size <= model_.config().settings.maxOutputBytes,
        "an output of the wrong shape");
    const Segment segment{message.count(), message.count()};
    outputs_.push_back(
        {&port, shape, segment, child_.outputs.map(segment, size)});
  }
}

void OpenRequests::deliver(
    Exchange& exchange, const Parameters& parameters) noexcept
{
  Exchange* only = &exchange;
  const std::exception_ptr error = attempt([&] {
    for (const Output& output : outputs_) {
      if (output.port->type != DataType::Bytes) {
        mover_.scatter(
            {&only, 1}, *output.port, output.shape, output.memory, bounce_);
      } else if (!exchange.error) {
        deliverStrings(exchange, output);
      }
      child_.outputs.discardIfHuge(output.segment);
    }
    for (const Parameter& parameter : parameters) {
      if (!exchange.error) {
        exchange.addParameter(parameter);
      }
    }
  });
  exchange.keepFirstError(error);
}

// From a copy, which the worker cannot change once its lengths are checked.
void OpenRequests::deliverStrings(
    Exchange& exchange, const Output& output) const
{
  std::string wire(output.memory.bytes(), output.memory.size);
  std::vector<std::string_view> strings;
  const auto check = [&] {
    splitStrings(
        wire, product(output.shape).value_or(0), output.port->name, strings);
  };
  if (const std::exception_ptr error = attempt(check)) {
    raise({"the worker's output is damaged: ", Failure(error).message()});
  }
  mover_.device().copy(
      exchange.addOutput(*output.port, output.shape, wire.size(), {}),
      {wire.data(), wire.size(), {}});
}

void OpenRequests::finish(Open& open, Reader& message)
{
  Exchange& exchange = *open.exchange;
  const std::uint64_t now = nowNs();
  Timing timing{open.start, std::clamp(message.count(), open.start, now), 0};
  timing.computeEnd = std::clamp(message.count(), timing.computeStart, now);
  const bool rescheduled = message.flag();
  requireSense(!rescheduled || exchange.iterative, "a step out of turn");
  std::exception_ptr error = readResponse(open, message);
  if (!error) {
    error = std::exchange(exchange.error, nullptr);
  }
  exchange.rescheduled = rescheduled;
  child_.inputs.release(open.inputs);
  open = open_.back();
  open_.pop_back();
  lastNews_ = now;
  if (error) {
    failAndDump(model_, exchange, error, timing);
  } else {
    exchange.finish(timing);
  }
}

void OpenRequests::endBatch() noexcept
{
  const std::lock_guard lock(mutex_);
  inBatch_ = false;
  for (Open& open : open_) {
    open.inBatch = false;
  }
}

void OpenRequests::remove(bool ofBatch, std::vector<LostRequest>& to)
{
  const std::lock_guard lock(mutex_);
  std::sort(open_.begin(), open_.end(), [](const Open& a, const Open& b) {
    return a.number < b.number;
  });
  const auto isTaken = [ofBatch](const Open& open) {
    return open.inBatch == ofBatch;
  };
  for (const Open& open : open_) {
    if (isTaken(open)) {
      to.push_back({open.exchange, open.returned});
    }
  }
  open_.erase(std::remove_if(open_.begin(), open_.end(), isTaken), open_.end());
}

const void* OpenRequests::identity(std::uint64_t number) noexcept
{
  const std::lock_guard lock(mutex_);
  const void* found = nullptr;
  attempt([&] {
    found = number != 0 ? find(number).exchange->identity() : nullptr;
  });
  return found;
}

void* OpenRequests::spawnTrace(std::uint64_t number) noexcept
{
  const std::lock_guard lock(mutex_);
  void* trace = nullptr;
  attempt([&] {
    trace = number != 0 ? find(number).exchange->spawnTrace() : nullptr;
  });
  return trace;
}

std::uint64_t OpenRequests::waitingSince() noexcept
{
  const std::lock_guard lock(mutex_);
  return open_.empty() && !inBatch_ ? 0 : lastNews_;
}

}  // namespace triton_pipeline::detail
