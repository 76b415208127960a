#include <triton_pipeline/context.h>
#include <unistd.h>

#include "services/environment.h"
#include "services/model_calls.h"

namespace triton_pipeline {

using detail::MetricKind;

bool Log::enabled(LogLevel level) const noexcept
{
  return model_->host().logs(level);
}

void Log::writeLine(LogLevel level, const std::string& line) const noexcept
{
  model_->log(level, {line});
}

const std::string& Context::modelName() const noexcept
{
  return environment_->model.config().name;
}

std::int64_t Context::modelVersion() const noexcept
{
  return environment_->model.config().version;
}

const std::string& Context::instanceName() const noexcept
{
  return environment_->name;
}

const std::string& Context::modelDirectory() const noexcept
{
  return environment_->model.config().directory;
}

std::string Context::versionDirectory() const
{
  return detail::concat({modelDirectory(), "/", modelVersion()});
}

std::string Context::modelFile(std::string_view name) const
{
  for (const std::string& folder : {versionDirectory(), modelDirectory()}) {
    std::string path = detail::concat({folder, "/", name});
    if (access(path.c_str(), F_OK) == 0) {
      return path;
    }
  }
  detail::raise(
      ErrorCode::NotFound, {"there is no file \"", name, "\" in ",
                            versionDirectory(), " or the folder above it"});
}

Shape Context::configuredDims(std::string_view tensor) const
{
  const detail::Signature& signature = environment_->model.config().signature;
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    if (const detail::Port* port = findPort(*ports, tensor)) {
      return port->configured;
    }
  }
  detail::raise(
      {"the model has no tensor \"", tensor, "\", only ",
       listNames(signature.inputs), ", ", listNames(signature.outputs)});
}

std::size_t Context::maxBatchSize() const noexcept
{
  return environment_->model.discloseBatchLimit().maxBatchSize;
}

const std::string& Context::configJson() const noexcept
{
  return environment_->model.discloseBatchLimit().json;
}

int Context::deviceId() const noexcept
{
  return environment_->device.id();
}

CUstream_st* Context::stream() const noexcept
{
  return environment_->device.stream();
}

void Context::useDevice() const
{
  environment_->device.makeCurrent();
}

Log Context::log() const noexcept
{
  return Log(environment_->model);
}

void Context::setReady(bool ready) noexcept
{
  ready_ = ready;
  environment_->model.host().noteReady(ready);
}

Counter Context::counter(
    std::string_view name, std::string_view help, const Labels& labels) const
{
  return Counter(environment_->model.metrics().series(
      MetricKind::Counter, name, help, labels));
}

Gauge Context::gauge(
    std::string_view name, std::string_view help, const Labels& labels) const
{
  return Gauge(environment_->model.metrics().series(
      MetricKind::Gauge, name, help, labels));
}

Histogram Context::histogram(
    std::string_view name, const std::vector<double>& buckets,
    std::string_view help, const Labels& labels) const
{
  return Histogram(environment_->model.metrics().series(
      MetricKind::Histogram, name, help, labels, buckets));
}

Timer Context::timer(std::string_view stage) const
{
  return Timer(
      environment_->model.metrics().stage(stage),
      environment_->current.traced());
}

Model Context::model(std::string_view name, std::int64_t version) const
{
  return detail::modelInServer(*environment_, {}, name, version);
}

std::shared_ptr<const void> Context::share(
    Scope scope, const void* type, std::string_view name,
    const std::function<std::shared_ptr<const void>()>& make) const
{
  constexpr int kWholeModel = kHost - 1;
  // Never destroyed: a model may still be unloading as the process exits.
  const auto ofProcess = []() -> detail::SharedStore& {
    static auto* const lasting = new detail::SharedStore;
    return *lasting;
  };
  detail::SharedStore& store =
      scope == Scope::Process ? ofProcess() : environment_->model.shared();
  auto object = store.get(
      type, name, scope == Scope::Device ? deviceId() : kWholeModel, [&] {
        useDevice();  // the caller may be a thread of the pipeline's own
        auto made = make();
        useDevice();
        environment_->device.wait();  // other instances use other streams
        return made;
      });
  environment_->keep(object);
  return object;
}

Request Context::request() const
{
  return Request(environment_->current.get());
}

const Parameter* Context::findParameter(std::string_view key) const
{
  return environment_->model.findParameter(key);
}

void Context::missingParameter(std::string_view key)
{
  detail::raise(
      {"the pipeline needs the parameter \"", key,
       "\"; add to config.pbtxt: parameters { key: \"", key,
       "\" value { string_value: \"...\" } }; with no server, pass --param or "
       "RunnerOptions::parameters"});
}

}  // namespace triton_pipeline
