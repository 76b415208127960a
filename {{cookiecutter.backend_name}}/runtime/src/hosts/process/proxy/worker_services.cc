#include "hosts/process/proxy/worker_services.h"

#include <utility>

namespace triton_pipeline::detail {

// A worker's call to another model. It holds the inputs for the callee.
class ForwardedCall final : public CallListener {
 public:
  ForwardedCall(
      std::shared_ptr<EventsChannel> events, std::uint64_t id, Tensors given)
      : inputs(std::move(given)), events_(std::move(events)), id_(id)
  {
  }

  void onCancel(std::function<void()> cancelCallee) override
  {
    const std::lock_guard lock(mutex_);
    cancelCallee_ = std::move(cancelCallee);
  }
  void deliver(Result result) override
  {
    events_->send(Writer(Say::CallResult)
                      .put(id_, result.tensors(), result.parameters()));
  }
  void noteEmptyEnding() noexcept override { say(Say::CallEmptyEnding); }
  void fail(std::exception_ptr error) noexcept override
  {
    say(Say::CallFailed, error);
  }
  void ended() noexcept override { say(Say::CallEnded); }
  void released() noexcept override {}

  void cancel()
  {
    std::unique_lock lock(mutex_);
    const std::function<void()> cancelCallee =
        std::exchange(cancelCallee_, nullptr);
    lock.unlock();
    if (cancelCallee) {
      cancelCallee();
    }
  }

  const Tensors inputs;

 private:
  template <typename... Fields>
  void say(Say kind, const Fields&... fields) noexcept
  {
    attempt([&] { events_->send(Writer(kind).put(id_, fields...)); });
  }

  const std::shared_ptr<EventsChannel> events_;
  const std::uint64_t id_;
  std::mutex mutex_;
  std::function<void()> cancelCallee_;
};

void WorkerServices::handle(Reader& message, Writer& reply)
{
  Host& host = model_.host();
  switch (message.kind) {
    case Say::Log: {
      const LogLevel level = message.choice(LogLevel::Info, LogLevel::Verbose);
      host.log(level, asOneLine(message.text()).c_str());
      break;
    }
    case Say::Readiness:
      ready_ = message.flag();
      break;
    case Say::MakeSeries:
      reply.put(makeSeries(message));
      break;
    case Say::AddToSeries:
      series(message).add(message.number<double>());
      break;
    case Say::SetSeries:
      series(message).set(message.number<double>());
      break;
    case Say::Observe:
      series(message).observe(message.number<double>());
      break;
    case Say::ReadSeries:
      reply.put(series(message).value());
      break;
    case Say::Submit:
      submit(message);
      break;
    case Say::CancelCall:
      cancel(message.count());
      break;
    case Say::Unblocked:
      host.noteUnblocked(this);
      break;
    case Say::AskModelReady: {
      const std::string name = message.string();
      reply.put(host.modelReady(name, message.number<std::int64_t>()));
      break;
    }
    case Say::SetModelLoaded: {
      const std::string name = message.string();
      host.setModelLoaded(name, message.flag());
      break;
    }
    default:
      requireSense(false, "a message out of turn");
  }
}

// Through the model's own store, which checks it and adds the model's labels.
std::uint64_t WorkerServices::makeSeries(Reader& message)
{
  SeriesSpec spec{
      message.choice(MetricKind::Counter, MetricKind::Histogram),
      message.string(), message.string(), message.labels(),
      message.list([&] { return message.number<double>(); })};
  const std::size_t added = model_.metrics().commonLabels().size();
  requireSense(spec.labels.size() >= added, "a metric with too few labels");
  spec.labels.resize(spec.labels.size() - added);
  Series& made = model_.metrics().series(
      spec.kind, spec.name, spec.help, spec.labels, spec.buckets);
  const std::lock_guard lock(mutex_);
  series_.push_back(&made);
  return series_.size() - 1;
}

Series& WorkerServices::series(Reader& message)
{
  const std::uint64_t id = message.count();
  const std::lock_guard lock(mutex_);
  requireSense(id < series_.size(), "a metric that it did not make");
  return *series_[id];
}

void WorkerServices::submit(Reader& message)
{
  const std::uint64_t id = message.count();
  const std::uint64_t parent = message.count();
  const bool blocked = message.flag();
  const std::string name = message.string();
  const auto version = message.number<std::int64_t>();
  const auto call =
      std::make_shared<ForwardedCall>(child_.events, id, message.tensors());
  CallOptions options;
  options.outputs = message.list([&] { return message.string(); });
  options.parameters = message.parameters();
  options.timeout = std::chrono::microseconds(message.number<std::int64_t>());
  options.requestId = message.string();
  options.priority = message.number<std::uint32_t>();
  options.sequenceId = message.sequenceId();
  options.sequenceStart = message.flag();
  options.sequenceEnd = message.flag();
  {
    const std::lock_guard lock(mutex_);
    if (calls_.size() >= sweepAt_) {
      for (auto each = calls_.begin(); each != calls_.end();) {
        each = each->second.expired() ? calls_.erase(each) : std::next(each);
      }
      sweepAt_ = 2 * calls_.size() + 16;
    }
    calls_[id] = call;
  }
  model_.host().submit(
      {name, version, call->inputs, options, kHost,
       [&] { return requests_.spawnTrace(parent); }, blocked ? this : nullptr,
       requests_.identity(parent)},
      call);
}

void WorkerServices::cancel(std::uint64_t id)
{
  std::unique_lock lock(mutex_);
  const auto found = calls_.find(id);
  const auto call = found != calls_.end() ? found->second.lock() : nullptr;
  lock.unlock();
  if (call) {
    call->cancel();
  }
}

void WorkerServices::cancelCalls() noexcept
{
  model_.host().noteUnblocked(this);
  const std::lock_guard lock(mutex_);
  for (const auto& each : calls_) {
    if (const auto call = each.second.lock()) {
      attempt([&] { call->cancel(); });
    }
  }
}

}  // namespace triton_pipeline::detail
