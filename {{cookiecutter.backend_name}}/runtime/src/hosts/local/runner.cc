#include <triton_pipeline/runner.h>

#include <list>

#include "core/failure.h"
#include "engine/engine.h"
#include "hosts/local/local_config.h"
#include "hosts/local/local_exchange.h"
#include "hosts/local/local_host.h"
#include "hosts/local/outcome.h"
#include "hosts/local/samples.h"

namespace triton_pipeline {
namespace detail {

// What the instances of a model share.
struct SharedModel {
  SharedModel(RunnerOptions given, LocalConfig local)
      : options(std::move(given)),
        limitsRows(local.limitsRows),
        host(options),
        model(host, std::move(local.model))
  {
    if (!local.warning.empty()) {
      model.log(LogLevel::Warning, {local.warning});
    }
  }

  const RunnerOptions options;
  const bool limitsRows;
  LocalHost host;
  LoadedModel model;
  std::atomic<std::size_t> instances{0};
};

}  // namespace detail

using detail::Outcome;
using detail::SharedModel;

struct Runner::State {
  explicit State(std::shared_ptr<SharedModel> of)
      : shared(std::move(of)),
        limitsRows(shared->limitsRows),
        model(shared->model)
  {
    const RunnerOptions& options = shared->options;
    instance = std::make_unique<detail::Engine>(
        model, detail::concat({options.modelName, "_", shared->instances++}),
        options.device.value_or(gpuAvailable() ? 0 : kHost),
        [this](const detail::Device& device) {
          return std::make_unique<detail::Mover>(
              device, model.config().pinning);
        });
  }

  std::size_t rowsOf(const Tensors& inputs) const
  {
    const bool hasRows = model.config().signature.batched && !inputs.empty() &&
                         inputs[0].shape().rank() > 0;
    return hasRows ? static_cast<std::size_t>(inputs[0].shape()[0]) : 1;
  }

  // With no config, any batch will do, until the pipeline has been told of a
  // limit.
  std::size_t mostRows() const
  {
    const bool limited = model.config().signature.batched &&
                         (limitsRows || model.batchLimitDisclosed());
    return limited ? model.config().maxBatchSize : SIZE_MAX;
  }

  std::exception_ptr rowsError(std::size_t rows) const
  {
    return detail::attempt([&] {
      if (rows > mostRows()) {
        detail::refuse(
            {"a batch of ", rows, " is over max_batch_size ", mostRows(),
             limitsRows ? ""
                        : "; set RunnerOptions::maxBatchSize, or "
                          "modelDirectory for its config.pbtxt"});
      }
    });
  }

  std::vector<Outcome> run(
      const std::vector<Submission>& requests, bool stream,
      const std::function<bool(Result)>& listener = nullptr,
      std::size_t mostSteps = SIZE_MAX)
  {
    std::vector<Outcome> outcomes;
    for (auto next = requests.begin(); next != requests.end();) {
      std::size_t rows = 0;
      std::list<detail::LocalExchange> batch;
      const auto first = next;
      const auto isSameSequence = [&next](const Submission& earlier) {
        const SequenceId& id = next->options.sequenceId;
        return id && id == earlier.options.sequenceId;
      };
      for (; next != requests.end() &&
             (batch.empty() || (rows + rowsOf(next->inputs) <= mostRows() &&
                                std::none_of(first, next, isSameSequence)));
           ++next) {
        rows += rowsOf(next->inputs);
        batch.emplace_back(
            model.config(), next->inputs, next->options, stream, mostSteps);
        batch.back().listener = listener;
      }
      runBatch(batch, rows, outcomes);
    }
    return outcomes;
  }

  void runBatch(
      std::list<detail::LocalExchange>& batch, std::size_t rows,
      std::vector<Outcome>& outcomes)
  {
    std::vector<detail::Exchange*> open;
    if (!rowsError(rows)) {
      for (detail::LocalExchange& local : batch) {
        open.push_back(&local);
      }
    }
    while (!open.empty()) {
      std::vector<detail::Exchange*> step = open;
      {
        // As in Triton, an instance runs one batch at a time.
        const std::lock_guard lock(mutex);
        instance->execute({step.data(), step.size()});
      }
      const auto hasEnded = [](detail::Exchange* each) {
        return !static_cast<detail::LocalExchange*>(each)->wait();
      };
      open.erase(
          std::remove_if(open.begin(), open.end(), hasEnded), open.end());
    }
    const std::exception_ptr tooMany =
        rowsError(rows);  // it may have asked just now
    for (detail::LocalExchange& local : batch) {
      outcomes.push_back(
          {local.takeResults(), tooMany ? tooMany : local.error});
    }
  }

  const std::shared_ptr<SharedModel> shared;
  const bool limitsRows;
  detail::LoadedModel& model;
  std::unique_ptr<detail::Instance> instance;
  std::mutex mutex;
};

Runner::Runner(RunnerOptions options)
{
  const std::exception_ptr error = detail::attempt([&] {
    detail::LocalConfig local = detail::localConfig(options);
    state_ = std::make_unique<State>(
        std::make_shared<SharedModel>(std::move(options), std::move(local)));
  });
  if (error) {
    detail::throwAsError(error);
  }
}

Runner::Runner(std::unique_ptr<State> state) : state_(std::move(state)) {}
Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

Runner Runner::anotherInstance() const
{
  try {
    return Runner(std::make_unique<State>(state_->shared));
  } catch (...) {
    detail::throwAsError(std::current_exception());
  }
}

std::vector<Outcome> detail::RunnerAccess::run(
    Runner& runner, const std::vector<Runner::Submission>& requests,
    bool stream, std::size_t mostSteps)
{
  return runner.state_->run(requests, stream, nullptr, mostSteps);
}

Result Runner::run(const Tensors& inputs, const CallOptions& options)
{
  return std::move(state_->run({{inputs, options}}, false)[0].take()[0]);
}

std::vector<Result> Runner::stream(
    const Tensors& inputs, const CallOptions& options)
{
  return state_->run({{inputs, options}}, true)[0].take();
}

void Runner::stream(
    const Tensors& inputs, const CallOptions& options,
    const std::function<bool(Result)>& onResponse)
{
  state_->run({{inputs, options}}, true, onResponse)[0].take();
}

std::vector<std::future<Result>> Runner::runTogether(
    const std::vector<Submission>& requests)
{
  std::vector<std::future<Result>> futures;
  for (Outcome& outcome : state_->run(requests, false)) {
    std::promise<Result> promise;
    futures.push_back(promise.get_future());
    try {
      promise.set_value(std::move(outcome.take()[0]));
    } catch (const Error&) {
      promise.set_exception(std::current_exception());
    }
  }
  return futures;
}

void Runner::checkTogetherEqualsAlone(
    const std::vector<Submission>& requests, double tolerance)
{
  const detail::ModelConfig& config = state_->model.config();
  std::vector<Submission> sent = requests;
  std::vector<Outcome> alone;
  for (Submission& request : sent) {
    request.options.outputsOnDevice = false;
    if (config.sequences && !request.options.sequenceId) {
      request.options.sequenceId = detail::concat({"together ", alone.size()});
      request.options.sequenceStart = true;
      request.options.sequenceEnd = true;
    }
    alone.push_back(std::move(state_->run({request}, config.streams)[0]));
  }
  const auto answered = [](const Outcome& each) { return !each.error; };
  if (std::count_if(alone.begin(), alone.end(), answered) < 2) {
    const auto failed = std::find_if_not(alone.begin(), alone.end(), answered);
    detail::raise(
        {"comparing needs two requests that the pipeline answers",
         failed != alone.end() ? "; one got " + failed->summary() : ""});
  }
  const std::vector<Outcome> together = state_->run(sent, config.streams);
  for (std::size_t i = 0; i < sent.size(); ++i) {
    const std::string found = differenceOf(together[i], alone[i], tolerance);
    if (!found.empty()) {
      detail::raise(
          {"request ", i, " gets another answer in a batch than alone: ", found,
           ". Rows come from different clients: treat each on its own, or "
           "remove the parameter join_requests"});
    }
  }
}

Tensors Runner::randomInputs(std::uint32_t seed) const
{
  return detail::randomTensors(state_->model.config().signature.inputs, seed);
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
