#include "hosts/process/proxy/supervisor.h"

#include <algorithm>

#include "crash/report.h"
#include "engine/admission.h"
#include "engine/health.h"

namespace triton_pipeline::detail {
namespace {

void reject(Exchange& exchange, const std::exception_ptr& error) noexcept
{
  const std::uint64_t now = nowNs();
  exchange.keepFirstError(error);
  exchange.finish({now, now, now});
}

// At least one. Small requests share a message, which saves waking the worker
// for each. Large ones would only take more memory.
Exchanges firstSmallOnes(Exchange* const* first, Exchange* const* last) noexcept
{
  constexpr std::size_t kSmall = 256 * std::size_t{1024};
  std::size_t count = 0;
  for (std::size_t bytes = 0; first + count != last; ++count) {
    for (const InputData& input : first[count]->inputs) {
      bytes += input.present ? input.size : 0;
    }
    if (count > 0 && bytes > kSmall) {
      break;
    }
  }
  return {first, count};
}

}  // namespace

Supervisor::Supervisor(
    const WorkerProgram& program, LoadedModel& model, std::string name,
    int device, const MoverFactory& makeMover)
    : program_(program),
      model_(model),
      name_(std::move(name)),
      device_(device),
      mover_(makeMover(host_)),
      restarts_(model.metrics().series(
          MetricKind::Counter, "pipeline_worker_restarts_total",
          "Workers that were replaced", {})),
      thread_([this] { supervise(); })
{
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return worker_ || downFor_; });
  if (stopping_) {
    lock.unlock();
    thread_.join();
    std::rethrow_exception(downFor_);
  }
}

Supervisor::~Supervisor()
{
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (worker_) {
      askToEnd(*worker_);
    }
  }
  changed_.notify_all();
  thread_.join();
}

void Supervisor::supervise() noexcept
{
  constexpr std::uint64_t kShortLifeNs = 1'000'000'000;
  unsigned failures = 0;  // in a row, of workers that served nobody
  for (bool first = true;; first = false) {
    std::shared_ptr<Worker> worker;
    std::exception_ptr error = attempt([&] {
      worker = std::make_shared<Worker>(program_, model_, *mover_);
      const std::uint64_t start = nowNs();
      worker->setDeadline(first ? 0 : patience());
      worker->start(name_, device_);
      worker->setDeadline(0);
      if (first) {
        firstStartSeconds_ = static_cast<double>(nowNs() - start) / 1e9;
      }
    });
    bool served = false;
    std::unique_lock lock(mutex_);
    if (error && first) {
      downFor_ = error;
      stopping_ = true;
      changed_.notify_all();
      return;
    }
    if (!error) {
      worker_ = worker;
      downFor_ = nullptr;
      if (stopping_) {
        askToEnd(*worker);
      }
      changed_.notify_all();
      lock.unlock();
      const std::uint64_t born = nowNs();
      const std::string cause = worker->serveUntilEnd();
      lock.lock();
      worker_.reset();
      if (stopping_ && cause.empty()) {
        return;
      }
      error = attempt([&] { raise({cause.empty() ? kPlainExit : cause}); });
      served = worker->hasWorked() || nowNs() - born > kShortLifeNs;
    }
    lock.unlock();
    worker.reset();
    failures = served ? 0 : failures + 1;
    if (!backOff(error, failures)) {
      return;
    }
    attempt([this] { restarts_.add(1); });
  }
}

// For a later start or an end, which a stale lock or a dead mount can hang.
double Supervisor::patience() const noexcept
{
  constexpr double kWithNoLimit = 60;
  const double limit = model_.config().settings.maxRequestSeconds;
  return 10 * firstStartSeconds_ + (limit > 0 ? 2 * limit + 1 : kWithNoLimit);
}

// With no time limit it may take as long as it would in the server.
void Supervisor::askToEnd(Worker& worker) const noexcept
{
  worker.setDeadline(
      model_.config().settings.maxRequestSeconds > 0 ? patience() : 0);
  worker.askToEnd();
}

// False where no other worker is wanted.
bool Supervisor::backOff(const std::exception_ptr& error, unsigned failures)
{
  constexpr unsigned kHopeless = 5;
  using std::chrono::milliseconds;
  const milliseconds delay =
      failures < 2 ? milliseconds(0)
                   : std::min(
                         milliseconds(100U << std::min(failures - 2, 10U)),
                         milliseconds(30'000));
  std::unique_lock lock(mutex_);
  model_.log(
      LogLevel::Error,
      {"instance ", name_, " lost its worker: ", Failure(error).message()});
  if (failures >= 2 && !stopping_) {
    model_.log(
        LogLevel::Error,
        {"instance ", name_, " is unready, and tries again in ", delay.count(),
         " ms"});
    downFor_ = error;
    changed_.notify_all();
    if (failures >= kHopeless && model_.config().settings.exitOnFatal) {
      exitOnFatal(model_);
    }
  }
  return !changed_.wait_for(lock, delay, [this] { return stopping_; });
}

void Supervisor::requireUp() const
{
  if (downFor_) {
    raise(
        ErrorCode::Unavailable, {"this instance is out of service, because its "
                                 "worker keeps dying as it starts: ",
                                 Failure(downFor_).message()});
  }
}

void Supervisor::requireReady() const
{
  const std::lock_guard lock(mutex_);
  requireUp();
  if (worker_ && !worker_->ready()) {
    raise(ErrorCode::Unavailable, {"the pipeline called setReady(false)"});
  }
}

std::shared_ptr<Worker> Supervisor::awaitWorker()
{
  std::unique_lock lock(mutex_);
  changed_.wait(
      lock, [this] { return (worker_ && !worker_->hasEnded()) || downFor_; });
  requireUp();
  return worker_;
}

Execution Supervisor::execute(Exchanges exchanges) noexcept
{
  Execution whole{0, {nowNs(), 0, 0}};
  batch_.clear();
  for (Exchange* exchange : exchanges) {
    if (read(*exchange) && attempt([&] { batch_.push_back(exchange); })) {
      runApart({&exchange, 1}, whole);  // memory has run out
    }
  }
  if (!model_.config().signature.takesBatches && !model_.joins()) {
    runApart({batch_.data(), batch_.size()}, whole);
  } else if (!batch_.empty()) {
    runTogether({batch_.data(), batch_.size()}, whole);
  }
  return whole;
}

// False for a filler, which it has ended. Any other keeps its error for now.
bool Supervisor::read(Exchange& exchange) const noexcept
{
  bool real = true;
  exchange.error = attempt([&] {
    real = exchange.readSequence();
    if (real) {
      exchange.readTensors();
      checkInputs(exchange, model_.config().signature);
      exchange.parameters();
    }
  });
  if (!real) {
    reject(exchange, nullptr);
  }
  return real;
}

Worker::Outcome Supervisor::run(
    Exchanges batch, bool apart, Execution& whole,
    std::vector<LostRequest>& lost) noexcept
{
  constexpr int kMostTries = 3;
  Worker::Outcome outcome;
  outcome.unread = true;
  for (int tries = 0; outcome.unread && tries < kMostTries; ++tries) {
    lost.clear();
    std::shared_ptr<Worker> worker;
    if (const std::exception_ptr error =
            attempt([&] { worker = awaitWorker(); })) {
      for (Exchange* exchange : batch) {
        reject(*exchange, error);
      }
      return {};
    }
    outcome = worker->run(batch, apart, whole, lost);
  }
  return outcome;
}

// A worker's death fails the request that it had begun, and the next worker
// gets those after it.
void Supervisor::runApart(Exchanges batch, Execution& whole) noexcept
{
  for (Exchange* const* first = batch.begin(); first != batch.end();) {
    const Exchanges sent = firstSmallOnes(first, batch.end());
    std::vector<LostRequest> lost;
    const Worker::Outcome outcome = run(sent, true, whole, lost);
    first += outcome.death ? outcome.done + 1 : sent.size();
    for (const LostRequest& each : lost) {
      if (std::find(first, sent.end(), each.exchange) == sent.end()) {
        failWithWorker(*each.exchange, outcome.death);
      }
    }
  }
}

void Supervisor::runTogether(Exchanges batch, Execution& whole) noexcept
{
  std::vector<LostRequest> lost;
  const Worker::Outcome outcome = run(batch, false, whole, lost);
  for (const auto& [exchange, returned] : lost) {
    if (lost.size() == 1 || returned || !isRepeatable(exchange) ||
        exchange->error) {
      failWithWorker(*exchange, outcome.death);
      continue;
    }
    FixedText request;
    addRequestName(request, *exchange);
    model_.log(
        LogLevel::Warning, {request.view(),
                            " shared a batch with one that ended the worker, "
                            "and runs again alone"});
    runApart({&exchange, 1}, whole);
  }
}

void Supervisor::failWithWorker(
    Exchange& exchange, const std::exception_ptr& death) const noexcept
{
  const std::uint64_t now = nowNs();
  if (!exchange.error) {
    FixedText request;
    addRequestName(request, exchange);
    model_.log(
        LogLevel::Error, {request.view(), " failed with its worker: ",
                          Failure(death).message()});
  }
  failAndDump(model_, exchange, death, {now, now, now});
}

}  // namespace triton_pipeline::detail
