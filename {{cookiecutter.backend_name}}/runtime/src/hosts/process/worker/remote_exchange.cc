#include "hosts/process/worker/remote_exchange.h"

namespace triton_pipeline::detail {

void RemoteExchange::begin(Reader& message)
{
  const Signature& signature = requests_.config_.signature;
  streaming = requests_.config_.streams;
  iterative = requests_.config_.iterative();
  rescheduled = false;
  responseTiming = {};
  number_ = message.count();
  id_ = message.text();
  sequence.id = message.sequenceId();
  sequence.start = message.flag();
  sequence.end = message.flag();
  cancelled_ = message.flag();
  askedAt_ = nowNs();
  refusal_ = message.error();
  if (refusal_) {
    return;
  }
  parameters_ = message.parameters();
  traced = message.flag();
  const Segment segment{message.count(), message.count()};
  const Memory memory = requests_.inputs_.map(segment, message.count());
  inputs.resize(signature.inputs.size());
  for (InputData& input : inputs) {
    input.present = message.flag();
    if (input.present) {
      input.type = message.dataType();
      input.shape = message.shape();
      const std::size_t offset = message.count();
      input.setWhole(memory.slice(offset, message.count()));
    }
  }
  const std::string_view wanted = message.text();
  requested.assign(wanted.begin(), wanted.end());
}

void RemoteExchange::readTensors()
{
  if (refusal_) {
    std::rethrow_exception(refusal_);
  }
}

// A pipeline may ask in its inner loop, and each answer costs a round trip.
bool RemoteExchange::cancelled() const noexcept
{
  constexpr std::uint64_t kIntervalNs = 1'000'000;
  if (!cancelled_ && nowNs() - askedAt_ > kIntervalNs) {
    attempt([this] {
      cancelled_ = requests_.link_.ask(
          Say::AskCancelled, [this](Writer& out) { out.put(number_); },
          [](Reader& reply) { return reply.flag(); });
    });
    askedAt_ = nowNs();
  }
  return cancelled_;
}

std::chrono::microseconds RemoteExchange::timeout() const
{
  return std::chrono::microseconds(requests_.link_.ask(
      Say::AskTimeout, [this](Writer& out) { out.put(number_); },
      [](Reader& reply) { return reply.number<std::int64_t>(); }));
}

std::string RemoteExchange::traceContext() const
{
  return requests_.link_.ask(
      Say::AskTraceContext, [this](Writer& out) { out.put(number_); },
      [](Reader& reply) { return reply.string(); });
}

const void* RemoteExchange::identity() const noexcept
{
  return reinterpret_cast<void*>(number_);  // NOLINT(performance-no-int-to-ptr)
}

Memory RemoteExchange::addOutput(
    const Port& port, const Shape& shape, std::size_t size, Place /*preferred*/)
{
  const std::lock_guard lock(requests_.mutex_);
  Output& output = outputs_.emplace_back(Output{port.index, shape, size, {}});
  if (size > 0) {
    output.segment = requests_.outputs_.acquire(size);
  }
  return requests_.outputs_.map(output.segment, size);
}

void RemoteExchange::addParameter(const Parameter& parameter)
{
  responseParameters_.push_back(parameter);
}

void RemoteExchange::writeResponse(
    Writer& out, const std::exception_ptr& failure) const
{
  out.put(responseTiming.start, responseTiming.firstWrite, failure);
  if (failure) {
    return;
  }
  out.put(responseParameters_, outputs_.size());
  for (const Output& output : outputs_) {
    out.put(
        output.port, output.shape, output.size, output.segment.offset,
        output.segment.capacity);
  }
}

void RemoteExchange::clearResponse(bool serverHasIt) noexcept
{
  const std::lock_guard lock(requests_.mutex_);
  for (const Output& output : outputs_) {
    if (serverHasIt) {
      requests_.outputs_.release(output.segment);
    } else {
      requests_.beingRead_.push_back(output.segment);
    }
  }
  outputs_.clear();
  responseParameters_.clear();
}

void RemoteExchange::send(const std::exception_ptr& failure)
{
  const std::exception_ptr refusal = attempt([&] {
    requests_.link_.ask(
        Say::Send,
        [&](Writer& out) { writeResponse(out.put(number_), failure); },
        [](Reader& /*reply*/) {});
  });
  clearResponse(true);
  if (refusal) {
    std::rethrow_exception(refusal);
  }
}

void RemoteExchange::addSpan(
    std::string_view stage, std::uint64_t start, std::uint64_t end)
{
  requests_.link_.tell(
      Say::Span, [&](Writer& out) { out.put(number_, stage, start, end); });
}

void RemoteExchange::noteReturned() noexcept
{
  attempt([this] {
    requests_.link_.tell(
        Say::Returned, [this](Writer& out) { out.put(number_); }, true);
  });
}

void RemoteExchange::finish(const Timing& timing) noexcept
{
  Link& link = requests_.link_;
  const bool endsBatch = !requests_.config_.signature.defers &&
                         link.isWorking() && --requests_.unfinished_ == 0;
  const auto write = [&](Writer& out) {
    out.put(number_, timing.computeStart, timing.computeEnd, rescheduled);
    writeResponse(out, error);
  };
  if (const std::exception_ptr failure =
          attempt([&] { link.tell(Say::Finish, write, endsBatch); })) {
    endWorker(Failure(failure).message());
  }
  clearResponse(!link.isWorking());
  error = nullptr;
  const std::lock_guard lock(requests_.mutex_);
  requests_.spare_.push_back(this);
}

Exchanges RemoteRequests::readBatch(Reader& message)
{
  const std::lock_guard lock(mutex_);
  for (const Segment segment : beingRead_) {
    outputs_.release(segment);
  }
  beingRead_.clear();
  batch_.clear();
  for (std::size_t left = message.count(); left > 0; --left) {
    if (spare_.empty()) {
      spare_.push_back(&all_.emplace_back(*this));
    }
    spare_.back()->begin(message);
    batch_.push_back(spare_.back());
    spare_.pop_back();
  }
  return {batch_.data(), batch_.size()};
}

}  // namespace triton_pipeline::detail
