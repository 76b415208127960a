#include <triton_pipeline/runner.h>

#include <list>

#include "core/engine.h"
#include "runner/local_exchange.h"
#include "runner/local_host.h"

namespace triton_pipeline {
namespace {

detail::ModelSetup setupFrom(const RunnerOptions& options)
{
  std::string pipeline = options.pipeline;
  const Parameter* named = detail::findIn(options.parameters, "pipeline");
  if (pipeline.empty() && named != nullptr) {
    pipeline = named->text();
  }
  detail::ModelSetup setup;
  setup.name = options.modelName;
  setup.version = options.modelVersion;
  setup.directory = options.modelDirectory;
  setup.parameters = options.parameters;
  setup.signature = signatureOf(detail::findRegistration(pipeline));
  setup.maxBatchSize = setup.signature.batched ? options.maxBatchSize : 0;
  return setup;
}

}  // namespace

struct Runner::State {
  explicit State(RunnerOptions given)
      : options(std::move(given)),
        host(options),
        model(host, setupFrom(options)),
        engine(
            model, options.modelName + "_0",
            options.device.value_or(gpuAvailable() ? 0 : kHost),
            [](const detail::Device& device) {
              return std::make_unique<detail::Mover>(device, detail::Pinning());
            })
  {
  }

  std::vector<Result> run(
      const Tensors& inputs, const CallOptions& call, bool stream)
  {
    detail::LocalExchange local(engine.signature(), inputs, call, stream);
    detail::Exchange* exchange = &local;
    execute({&exchange, 1});
    local.wait();
    return local.takeResults();
  }

  // As in Triton, an instance runs one batch at a time.
  void execute(detail::Exchanges exchanges)
  {
    const std::lock_guard lock(mutex);
    engine.execute(exchanges);
  }

  const RunnerOptions options;
  detail::LocalHost host;
  detail::LoadedModel model;
  detail::Engine engine;
  std::mutex mutex;
};

Runner::Runner(RunnerOptions options)
{
  const std::exception_ptr error = detail::attempt(
      [&] { state_ = std::make_unique<State>(std::move(options)); });
  if (error) {
    detail::throwAsError(error);
  }
}

Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

Result Runner::run(const Tensors& inputs, const CallOptions& options)
{
  return std::move(state_->run(inputs, options, false).front());
}

std::vector<Result> Runner::stream(
    const Tensors& inputs, const CallOptions& options)
{
  return state_->run(inputs, options, true);
}

std::vector<std::future<Result>> Runner::runTogether(
    const std::vector<Submission>& requests)
{
  std::list<detail::LocalExchange> locals;
  std::vector<detail::Exchange*> exchanges;
  exchanges.reserve(requests.size());
  for (const Submission& request : requests) {
    exchanges.push_back(&locals.emplace_back(
        state_->engine.signature(), request.inputs, request.options, false));
  }
  state_->execute({exchanges.data(), exchanges.size()});
  for (detail::LocalExchange& local : locals) {
    local.wait();
  }
  std::vector<std::future<Result>> futures;
  for (detail::LocalExchange& local : locals) {
    std::promise<Result> promise;
    futures.push_back(promise.get_future());
    try {
      promise.set_value(std::move(local.takeResults().front()));
    } catch (const Error&) {
      promise.set_exception(std::current_exception());
    }
  }
  return futures;
}

double Runner::metric(std::string_view name, const Labels& labels) const
{
  const detail::Series* series = state_->model.metrics().find(name, labels);
  if (series == nullptr) {
    detail::raise(
        ErrorCode::NotFound,
        {"the pipeline has made no metric \"", name, "\" with these labels"});
  }
  return series->value();
}

std::vector<Runner::StageTime> Runner::stageTimes() const
{
  std::vector<StageTime> times;
  for (const detail::Stage& stage : state_->model.metrics().stages()) {
    times.push_back({stage.name, stage.seconds->value(), stage.calls->value()});
  }
  return times;
}

bool gpuAvailable() noexcept
{
  int count = 0;
  return detail::builtWithCuda() &&
         detail::findCuda()->getDeviceCount(&count) == 0 && count > 0;
}

int runTest(const std::function<void()>& test) noexcept
{
  constexpr int kSkipped = 77;
  try {
    test();
    return 0;
  } catch (const NoGpu& error) {
    std::fprintf(stderr, "skipped: %s\n", error.what());
    return kSkipped;
  } catch (...) {
    std::fprintf(
        stderr, "failed: %s\n",
        detail::Failure(std::current_exception()).message());
    return 1;
  }
}

void detail::checkThat(
    bool holds, const char* condition, const char* file, int line)
{
  // Not a tp::Error, so a test that expects one cannot swallow it.
  if (!holds) {
    throw std::logic_error(
        concat({file, ":", line, ": not true: ", condition}));
  }
}

}  // namespace triton_pipeline
