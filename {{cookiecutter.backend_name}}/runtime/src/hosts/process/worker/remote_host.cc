#include "hosts/process/worker/remote_host.h"

#include "core/failure.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

class RemoteSeries final : public Series {
 public:
  RemoteSeries(Link& link, std::uint64_t id) : link_(link), id_(id) {}

  void add(double amount) override { change(Say::AddToSeries, amount); }
  void set(double value) override { change(Say::SetSeries, value); }
  void observe(double value) override { change(Say::Observe, value); }
  double value() const override
  {
    return link_.ask(
        Say::ReadSeries, [this](Writer& out) { out.put(id_); },
        [](Reader& reply) { return reply.number<double>(); });
  }

 private:
  void change(Say how, double value) const
  {
    link_.tell(how, [&](Writer& out) { out.put(id_, value); });
  }

  Link& link_;
  std::uint64_t id_;
};

Tensors movedTo(int device, Tensors tensors)
{
  for (Tensor& tensor : tensors) {
    if (tensor.device() != device) {
      tensor = copyOf(tensor, device, Device(kHost));
    }
  }
  return tensors;
}

void noReply(Reader& /*reply*/) {}

}  // namespace

bool RemoteHost::logs(LogLevel level) const noexcept
{
  return (logLevels_ & (1U << static_cast<unsigned>(level))) != 0;
}

void RemoteHost::log(LogLevel level, const char* line) const noexcept
{
  if (logs(level)) {
    // It waits, so that the line precedes a crash's report.
    attempt([&] {
      link_.ask(
          Say::Log,
          [&](Writer& out) { out.put(level, std::string_view(line)); },
          noReply);
    });
  }
}

std::unique_ptr<Series> RemoteHost::makeSeries(const SeriesSpec& spec)
{
  const auto write = [&](Writer& out) {
    out.put(spec.kind, spec.name, spec.help, spec.labels, spec.buckets);
  };
  return std::make_unique<RemoteSeries>(
      link_, link_.ask(Say::MakeSeries, write, [](Reader& reply) {
        return reply.count();
      }));
}

void RemoteHost::submit(
    const CallRequest& request, const std::shared_ptr<CallListener>& call)
{
  std::call_once(receiving_, [this] {
    std::thread([this] { receiveEvents(); }).detach();
  });
  const Tensors inputs = movedTo(kHost, request.inputs);
  const auto parent = reinterpret_cast<std::uint64_t>(request.parent);
  std::unique_lock lock(mutex_);
  const std::uint64_t id = ++callsMade_;
  calls_[id] = {call, request.outputDevice};
  lock.unlock();
  const CallOptions& options = request.options;
  const auto write = [&](Writer& out) {
    out.put(
        id, parent, request.blocked != nullptr, request.model, request.version,
        inputs);
    out.put(
        options.outputs, options.parameters, options.timeout.count(),
        options.requestId, options.priority, options.sequenceId,
        options.sequenceStart, options.sequenceEnd);
  };
  try {
    call->onCancel([this, id] {
      attempt([&] {
        link_.tell(Say::CancelCall, [id](Writer& out) { out.put(id); });
      });
    });
    link_.ask(Say::Submit, write, noReply);
  } catch (...) {
    lock.lock();
    calls_.erase(id);
    throw;
  }
  call->released();  // the server has its own copy
}

void RemoteHost::receiveEvents()
{
  Channel events{Descriptor(kEventsSocket)};
  Reader event;
  while (events.receive(event) == Channel::Got::Message) {
    passOn(event);
  }
  endWorker("the worker did not take another model's answer in time");
}

void RemoteHost::passOn(Reader& event)
{
  const std::uint64_t id = event.count();
  std::unique_lock lock(mutex_);
  const OpenCall call = calls_.at(id);
  if (event.kind == Say::CallEnded) {
    calls_.erase(id);
  }
  lock.unlock();
  const std::exception_ptr error = attempt([&] {
    if (event.kind == Say::CallResult) {
      Tensors outputs = movedTo(call.outputDevice, event.tensors());
      call.listener->deliver({std::move(outputs), event.parameters()});
    } else if (event.kind == Say::CallEmptyEnding) {
      call.listener->noteEmptyEnding();
    } else if (event.kind == Say::CallFailed) {
      call.listener->fail(event.error());
    } else {
      call.listener->ended();
    }
  });
  if (error) {
    call.listener->fail(error);
  }
}

bool RemoteHost::modelReady(const std::string& name, std::int64_t version)
{
  return link_.ask(
      Say::AskModelReady, [&](Writer& out) { out.put(name, version); },
      [](Reader& reply) { return reply.flag(); });
}

void RemoteHost::setModelLoaded(const std::string& name, bool loaded)
{
  link_.ask(
      Say::SetModelLoaded, [&](Writer& out) { out.put(name, loaded); },
      noReply);
}

void RemoteHost::noteUnblocked(const void* /*instance*/) noexcept
{
  attempt([this] { link_.tell(Say::Unblocked, [](Writer& /*out*/) {}, true); });
}

void RemoteHost::noteReady(bool ready) noexcept
{
  attempt([&] {
    link_.tell(Say::Readiness, [ready](Writer& out) { out.put(ready); });
  });
}

}  // namespace triton_pipeline::detail
