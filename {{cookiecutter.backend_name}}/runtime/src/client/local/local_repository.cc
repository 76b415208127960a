#include "client/local/local_repository.h"

#include "core/failure.h"
#include "hosts/local/local_config.h"
#include "hosts/local/local_exchange.h"
#include "hosts/local/local_models.h"

namespace triton_pipeline::detail {

extern const char* const kLocalBackend;  // the build writes it

class LocalModel {
 public:
  explicit LocalModel(const RunnerOptions& options)
      : config_(localConfig(options).model), runner_(options)
  {
  }

  // Gives each response, or throws.
  void run(
      const Tensors& inputs, const CallOptions& options, bool streams,
      const std::function<bool(Result)>& respond)
  {
    if (config_.sequences && !config_.iterative() && !options.sequenceId) {
      refuse({"it takes sequences; set CallOptions::sequenceId"});
    }
    if (std::exchange(running_, true)) {
      raise({"it is waiting for this call, which would wait for ever"});
    }
    const std::exception_ptr error = attempt([&] {
      if (streams && config_.streams) {
        runner_.stream(inputs, options, [&](Result result) {
          return respond(asConfigured(std::move(result)));
        });
      } else if (config_.streams) {
        raise(
            ErrorCode::Unsupported,
            {"it sends a stream; call it with stream()"});
      } else {
        respond(asConfigured(runner_.run(inputs, options)));
      }
    });
    running_ = false;
    if (error) {
      std::rethrow_exception(error);
    }
  }

 private:
  // A Runner gives the declared shapes, and a server those before any reshape.
  Result asConfigured(Result result) const
  {
    if (result.error()) {
      return result;
    }
    Tensors outputs;
    for (const Tensor& output : result.tensors()) {
      const Port& port = *findPort(config_.signature.outputs, output.name());
      outputs.emplace_back(
          output.name(), output.type(),
          reshaped(
              output.shape(), port.wireBatchDims(), port.served,
              port.configured),
          output.data(), output.bytes(), kHost,
          std::make_shared<Tensor>(output));
    }
    return {std::move(outputs), result.parameters()};
  }

  const ModelConfig config_;
  Runner runner_;
  bool running_ = false;
};

std::shared_ptr<LocalRepository> LocalRepository::open(
    const std::string& folder)
{
  thread_local std::map<std::string, std::weak_ptr<LocalRepository>> opened;
  std::shared_ptr<LocalRepository> repository = opened[folder].lock();
  if (!repository) {
    opened[folder] = repository = std::make_shared<LocalRepository>(folder);
  }
  return repository;
}

LocalRepository::LocalRepository(std::string folder)
    : folder_(std::move(folder)), names_(modelsOf(folder_, kLocalBackend))
{
  if (names_.empty()) {
    raise(
        ErrorCode::NotFound,
        {folder_, " has no model of the backend ", kLocalBackend,
         "; give Client::local() the model repository"});
  }
}

void LocalRepository::unload(const std::string& name)
{
  for (auto each = models_.begin(); each != models_.end();) {
    each = each->first.name == name ? models_.erase(each) : std::next(each);
  }
}

void LocalRepository::run(const ClientCall& call) noexcept
{
  const auto respond = [&call](Result result) {
    if (const std::optional<Error>& error = result.error()) {
      call.pending->fail(std::make_exception_ptr(*error));
    } else {
      call.pending->deliver(std::move(result));
    }
    return call.pending->inFlight();
  };
  if (const auto error = attempt([&] {
        model(call.model)
            .run(call.pending->inputs(), call.options, call.streams, respond);
      })) {
    call.pending->fail(error);
  }
  call.pending->ended();
}

LocalModel& LocalRepository::model(const ModelId& id)
{
  if (const auto found = models_.find(id); found != models_.end()) {
    return *found->second;
  }
  if (std::count(names_.begin(), names_.end(), id.name) == 0) {
    raise(
        ErrorCode::NotFound,
        {folder_, " has no such model of the backend ", kLocalBackend});
  }
  RunnerOptions options = optionsFor(folder_, id.name, id.version);
  const ModelId exact{id.name, options.modelVersion};
  std::shared_ptr<LocalModel> started =
      models_.count(exact) > 0 ? models_[exact] : nullptr;
  if (!started) {
    for (const std::string& name : names_) {
      options.streamingModels[name] = [this, name](const Arguments& given) {
        return answerPipeline(name, given);
      };
    }
    started = std::make_shared<LocalModel>(options);
  }
  return *(models_[id] = models_[exact] = started);
}

// A pipeline can call the backend's other models.
std::vector<Tensors> LocalRepository::answerPipeline(
    const std::string& name, const Arguments& given)
{
  if (std::this_thread::get_id() != thread_) {
    raise(
        ErrorCode::Unsupported,
        {"with no server, a pipeline can call a model only from the thread "
         "of runPipeline"});
  }
  std::vector<Tensors> responses;
  std::optional<Error> failure;
  model({name}).run(
      given.tensors(), given.options(), true, [&](const Result& result) {
        failure = failure ? failure : result.error();
        responses.push_back(result.tensors());
        return !failure;
      });
  if (failure) {
    throw Error(*failure);
  }
  return responses;
}

}  // namespace triton_pipeline::detail
