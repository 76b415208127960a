#include "hosts/process/proxy/worker.h"

#include <sys/socket.h>

#include <algorithm>

namespace triton_pipeline::detail {
namespace {

std::string causeOfKilling(const std::exception_ptr& error)
{
  try {
    std::rethrow_exception(error);
  } catch (const Garbled& garbled) {
    return concat({"the worker's memory is damaged: it sent ", garbled.what});
  } catch (...) {
    return concat(
        {"the server could not follow the worker: ", Failure(error).message()});
  }
}

// The next message, or false once the worker has gone.
template <typename EachSecond>
bool awaitSide(Child& child, Reader& message, EachSecond eachSecond)
{
  Channel::Got got = child.side.receive(message);
  // A process that the pipeline started might hold the socket open.
  for (; got == Channel::Got::Nothing && !child.hasExited();
       got = child.side.receive(message)) {
    eachSecond();
  }
  return got == Channel::Got::Message;
}

[[noreturn]] void throwEarlyEnd(const std::string& cause)
{
  raise({cause.empty() ? kPlainExit : cause, ", as it started"});
}

}  // namespace

Signature describeInWorker(
    const WorkerProgram& program, const std::string& pipeline)
{
  Child child(program);
  child.work.send(Writer(Say::Describe).put(pipeline));
  try {
    Reader message;
    if (!awaitSide(child, message, [] {})) {
      throwEarlyEnd(child.reap());
    }
    requireSense(message.kind == Say::Begun, "a message out of turn");
    if (const std::exception_ptr error = message.error()) {
      std::rethrow_exception(error);
    }
    Signature signature;
    signature.pipeline = message.string();
    signature.takesBatches = message.flag();
    signature.defers = message.flag();
    signature.anyInputs = message.choice(AnySide::No, AnySide::OnDevice);
    signature.anyOutputs = message.choice(AnySide::No, AnySide::OnDevice);
    const std::vector<TensorSpec> inputs = message.specs();
    addPorts(signature, inputs, message.specs());
    // A debugger would stop for one that is killed.
    child.side.send(Writer(Say::Reply).put(std::exception_ptr()));
    child.reap();
    return signature;
  } catch (const Garbled&) {
    throwEarlyEnd(causeOfKilling(std::current_exception()));
  }
}

Worker::Worker(
    const WorkerProgram& program, LoadedModel& model, const Mover& mover)
    : model_(model),
      child_(program),
      requests_(model, mover, child_),
      services_(model, child_, requests_)
{
}

void Worker::start(const std::string& instance, int device)
{
  const ModelConfig& config = model_.config();
  child_.work.send(Writer(Say::Start)
                       .put(
                           config.name, config.version, config.directory,
                           config.space, config.json, logLevels(), device,
                           instance));
  bool begun = false;
  std::exception_ptr refusal;
  killFor(attempt([&] {
    Reader message;
    if (serveSide(message, true)) {
      refusal = message.error();
      begun = child_.side.send(Writer(Say::Reply).put(std::exception_ptr()));
    }
  }));
  if (refusal) {
    child_.kill("it could not start");
    end();
    std::rethrow_exception(refusal);
  }
  if (!begun) {
    throwEarlyEnd(end());
  }
}

std::string Worker::serveUntilEnd() noexcept
{
  killFor(attempt([this] {
    Reader message;
    serveSide(message, false);
  }));
  return end();
}

// True at Begun, and false at the worker's end.
bool Worker::serveSide(Reader& message, bool untilBegun)
{
  Writer reply;
  while (awaitSide(child_, message, [this] { killIfWedged(); })) {
    if (untilBegun && message.kind == Say::Begun) {
      return true;
    }
    handle(child_.side, message, reply);
    killIfWedged();
  }
  return false;
}

void Worker::setDeadline(double seconds) noexcept
{
  deadline_ =
      seconds > 0 ? nowNs() + static_cast<std::uint64_t>(seconds * 1e9) : 0;
}

void Worker::askToEnd() const noexcept
{
  shutdown(child_.work.socket(), SHUT_WR);
}

Worker::Outcome Worker::run(
    Exchanges batch, bool apart, Execution& whole,
    std::vector<LostRequest>& lost) noexcept
{
  Outcome outcome;
  auto got = Channel::Got::End;
  bool taken = false;
  worked_ = true;
  killFor(attempt([&] {
    workOut_.clear();
    requests_.add(
        batch, workOut_.begin(Say::Execute).put(logLevels(), apart), taken);
    got = child_.work.send(workOut_)
              ? serveBatch(batch.size(), apart, outcome.done, whole)
              : Channel::Got::Unread;
  }));
  outcome.unread = got == Channel::Got::Unread && outcome.done == 0;
  if (got == Channel::Got::Message) {
    requests_.endBatch();
    if (ended_) {
      failDeferred();
    }
    return outcome;
  }
  {
    std::unique_lock lock(mutex_);
    if (!endedNow_.wait_for(
            lock, std::chrono::seconds(2), [this] { return ended_.load(); })) {
      child_.kill("the worker stopped listening");
      endedNow_.wait(lock, [this] { return ended_.load(); });
    }
  }
  outcome.death = death_;
  if (taken) {
    requests_.remove(true, lost);
  } else {
    for (Exchange* exchange : batch) {
      lost.push_back({exchange, false});
    }
  }
  return outcome;
}

// Gives Message once all are Done. Counts the calls that ended in `done`.
Channel::Got Worker::serveBatch(
    std::size_t size, bool apart, std::size_t& done, Execution& whole)
{
  const std::size_t step = apart ? 1 : size;
  for (; done * step < size; ++done) {
    if (const auto got = serveCall(step, whole); got != Channel::Got::Message) {
      return got;
    }
  }
  return Channel::Got::Message;
}

// Gives Message once the next `count` requests are Done.
Channel::Got Worker::serveCall(std::size_t count, Execution& whole)
{
  Reader message;
  for (bool first = true;; first = false) {
    const Channel::Got got = child_.work.receive(message);
    if (got != Channel::Got::Message) {
      return first ? got : Channel::Got::End;
    }
    if (message.kind == Say::Done) {
      const std::uint64_t now = nowNs();
      const std::size_t mostRows =
          count * std::max<std::size_t>(model_.config().maxBatchSize, 1);
      const std::size_t rows = std::min<std::size_t>(message.count(), mostRows);
      const std::uint64_t start =
          std::clamp(message.count(), whole.timing.start, now);
      const std::uint64_t end = std::clamp(message.count(), start, now);
      if (rows > 0) {
        whole.timing.computeStart =
            whole.rows > 0 ? whole.timing.computeStart : start;
        whole.timing.computeEnd = end;
        whole.rows += rows;
      }
      return got;
    }
    handle(child_.work, message, workOut_);
  }
}

// A service's error goes back to the worker. Nonsense is thrown on.
void Worker::handle(const Channel& channel, Reader& message, Writer& reply)
{
  reply.clear();
  reply.begin(Say::Reply).put(std::exception_ptr());
  try {
    if (!requests_.handle(message, reply)) {
      services_.handle(message, reply);
    }
  } catch (const Error& error) {
    if (message.kind == Say::Finish) {
      throw;  // or its request would stay open for ever
    }
    reply.clear();
    reply.begin(Say::Reply).put(std::current_exception());
    if (!message.wantsReply) {
      model_.log(LogLevel::Warning, {error.what()});
    }
  }
  if (message.wantsReply) {
    channel.send(reply);
  }
}

void Worker::killFor(const std::exception_ptr& error) noexcept
{
  if (error && attempt([&] { child_.kill(causeOfKilling(error)); })) {
    child_.kill("out of memory");
  }
}

// The worker keeps max_request_seconds itself, unless it is stopped or damaged.
// At most two calls precede each answer: a shared one, and one alone.
void Worker::killIfWedged() noexcept
{
  constexpr double kSecondsForItsReport = 3;
  const double limit = model_.config().settings.maxRequestSeconds;
  if (const std::uint64_t deadline = deadline_;
      deadline != 0 && nowNs() > deadline) {
    child_.kill("the worker hung outside any request");
  }
  const std::uint64_t since = limit > 0 ? requests_.waitingSince() : 0;
  if (since != 0 && static_cast<double>(nowNs() - since) / 1e9 >
                        2 * limit + kSecondsForItsReport) {
    child_.kill("the worker did not answer within max_request_seconds");
  }
}

std::string Worker::end() noexcept
{
  std::string cause;
  const std::exception_ptr death = attempt([&] {
    cause = child_.reap();
    raise({cause.empty() ? kPlainExit : cause});
  });
  services_.cancelCalls();
  {
    const std::lock_guard lock(mutex_);
    death_ = death;
    ended_ = true;
    endedNow_.notify_all();
  }
  failDeferred();
  return cause;
}

void Worker::failDeferred() noexcept
{
  std::vector<LostRequest> deferred;
  attempt([&] { requests_.remove(false, deferred); });
  const std::uint64_t now = nowNs();
  for (const LostRequest& each : deferred) {
    failAndDump(model_, *each.exchange, death_, {now, now, now});
  }
}

std::uint8_t Worker::logLevels() const noexcept
{
  unsigned levels = 0;
  for (const LogLevel level :
       {LogLevel::Info, LogLevel::Warning, LogLevel::Error,
        LogLevel::Verbose}) {
    levels |= (model_.host().logs(level) ? 1U : 0U)
              << static_cast<unsigned>(level);
  }
  return static_cast<std::uint8_t>(levels);
}

}  // namespace triton_pipeline::detail
