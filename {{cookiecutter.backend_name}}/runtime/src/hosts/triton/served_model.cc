#include "hosts/triton/served_model.h"

#include <triton_pipeline/version.h>

#include <algorithm>
#include <cstring>

#include "hosts/triton/deadlocks.h"
#include "hosts/triton/movers.h"
#include "hosts/triton/overrides.h"
#include "hosts/triton/process.h"

namespace triton_pipeline::detail {
namespace {

using MessageHandle = Handle<TRITONSERVER_Message, TRITONSERVER_MessageDelete>;
constexpr std::uint32_t kConfigVersion = 1;

Json jsonOf(TRITONSERVER_Message* message)
{
  const char* text = nullptr;
  std::size_t size = 0;
  check(TRITONSERVER_MessageSerializeToJson(message, &text, &size));
  return Json::parse({text, size});
}

Json fetchConfig(TRITONBACKEND_Model* model)
{
  TRITONSERVER_Message* made = nullptr;
  check(TRITONBACKEND_ModelConfig(model, kConfigVersion, &made));
  const MessageHandle message(made);
  return jsonOf(made);
}

void storeConfig(TRITONBACKEND_Model* model, const std::string& text)
{
  TRITONSERVER_Message* made = nullptr;
  check(TRITONSERVER_MessageNewFromSerializedJson(
      &made, text.data(), text.size()));
  const MessageHandle message(made);
  check(TRITONBACKEND_ModelSetConfig(model, kConfigVersion, made));
}

template <typename Owner>
std::string folderOf(
    TRITONSERVER_Error* (*getter)(
        Owner*, TRITONBACKEND_ArtifactType*, const char**),
    Owner* owner)
{
  auto type = TRITONBACKEND_ARTIFACT_FILESYSTEM;
  const char* folder = nullptr;
  check(getter(owner, &type, &folder));
  return folder;
}

ModelIdentity identityOf(TRITONBACKEND_Model* model)
{
  ModelIdentity identity;
  identity.name = get(TRITONBACKEND_ModelName, model);
  identity.version =
      static_cast<std::int64_t>(get(TRITONBACKEND_ModelVersion, model));
  identity.directory = folderOf(TRITONBACKEND_ModelRepository, model);
  if (serverHasNamespaces()) {
    identity.space =
        identity.directory.substr(0, identity.directory.rfind('/'));
  }
  return identity;
}

// Also makes the launcher.
ModelConfig configOf(ServedModel& served)
{
  TRITONBACKEND_Model* model = served.handle;
  ModelIdentity identity = identityOf(model);
  const auto log = [&served](const std::string& line) {
    served.host.log(LogLevel::Info, asOneLine(line).c_str());
  };
  log("triton_pipeline " TRITON_PIPELINE_VERSION " loads " + identity.name);
  TRITONBACKEND_Backend* backend = get(TRITONBACKEND_ModelBackend, model);
  served.launcher = makeLauncher(
      served.host, identity, folderOf(TRITONBACKEND_BackendArtifacts, backend));
  Json json = fetchConfig(model);
  const Json flags =
      jsonOf(get(TRITONBACKEND_BackendConfig, backend))["cmdline"];
  for (const std::string& origin : overrideParameters(json, flags)) {
    log(concat({"model ", identity.name, " has ", origin}));
  }
  Signature signature = served.launcher->describe(pipelineNamedIn(json));
  ModelConfig config = readConfig(
      std::move(identity), std::move(json), std::move(signature),
      get(TRITONBACKEND_ModelAutoCompleteConfig, model));
  if (config.completed) {
    storeConfig(model, config.json);
  }
  return config;
}

// Triton keeps its own copy of a config's parameters, without the overrides.
Parameters infoOf(const ServedModel& model)
{
  Parameters info{{"pipeline_build", model.launcher->buildId()}};
  for (const Parameter& parameter : model.loaded.config().parameters) {
    info.emplace_back(
        "pipeline_parameter." + parameter.key(), parameter.text());
  }
  return info;
}

// 25.10 is Triton 2.62.
bool isBefore2510(TRITONBACKEND_Model* model)
{
  const MessageHandle metadata(
      get(TRITONSERVER_ServerMetadata, get(TRITONBACKEND_ModelServer, model)));
  return strverscmp(jsonOf(metadata.get())["version"].text().c_str(), "2.62") <
         0;
}

// Triton reports device 0 for the other kinds too.
int deviceOf(TRITONBACKEND_ModelInstance* instance)
{
  return get(TRITONBACKEND_ModelInstanceKind, instance) ==
                 TRITONSERVER_INSTANCEGROUPKIND_GPU
             ? get(TRITONBACKEND_ModelInstanceDeviceId, instance)
             : kHost;
}

}  // namespace

ServedModel::ServedModel(TRITONBACKEND_Model* model)
    : handle(model),
      host(get(TRITONBACKEND_ModelServer, model)),
      loaded(host, configOf(*this)),
      info(infoOf(*this))
{
  if (!loaded.config().settings.recordFolder.empty()) {
    recorder.emplace(loaded, launcher->buildId());
  }
}

ServedInstance::ServedInstance(
    TRITONBACKEND_ModelInstance* handle, ServedModel& model)
    : model_(model),
      pool_(
          handle, model.loaded.config(),
          model.loaded.config().iterative() && isBefore2510(model.handle),
          model.recorder ? &*model.recorder : nullptr, model.info),
      instance_(model.launcher->start(
          model.loaded, get(TRITONBACKEND_ModelInstanceName, handle),
          deviceOf(handle), [&model](const Device& device) {
            const Pinning pinning = model.loaded.config().pinning;
            std::unique_ptr<Mover> own(
                newTritonMover(device, pinning, model.handle));
            return own ? std::move(own)
                       : std::make_unique<Mover>(device, pinning);
          }))
{
  const ModelConfig& config = model.loaded.config();
  if (!waits().addInstance(&model.host, config.name.c_str(), config.version)) {
    throw std::bad_alloc();
  }
}

ServedInstance::~ServedInstance()
{
  waits().removeInstance(&model_.host);
}

void ServedInstance::finalize() noexcept
{
  if (!instance_->stillRunning()) {
    delete this;
    return;
  }
  model_.inUseForEver = true;
  waits().removeInstance(&model_.host);
  model_.loaded.log(
      LogLevel::Warning,
      {"a pipeline that hangs is left running, and is not finalized"});
}

void ServedInstance::rejectUnpooled(
    TRITONBACKEND_Request* request, const std::exception_ptr& error) noexcept
{
  TritonExchange unpooled(pool_);
  unpooled.begin(request);
  unpooled.error = error;
  const std::uint64_t now = nowNs();
  unpooled.answerAndRelease({now, now, now});
}

void ServedInstance::execute(
    TRITONBACKEND_Request** requests, std::uint32_t count) noexcept
{
  pool_.fillers = 0;
  batch_.clear();
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::exception_ptr error = attempt([&] {
      batch_.reserve(count);
      batch_.push_back(&pool_.acquire(requests[i]));
    });
    if (error) {
      rejectUnpooled(requests[i], error);
    }
  }
  const Execution done = instance_->execute({batch_.data(), batch_.size()});
  if (pool_.config.signature.defers) {
    std::for_each(requests, requests + count, waits().noteDeferred);
  }
  if (done.rows > 0) {
    // As in NVIDIA's backends, the direct batcher's empty slots count.
    logged(
        TRITONBACKEND_ModelInstanceReportBatchStatistics(
            pool_.instance, done.rows + pool_.fillers, done.timing.start,
            done.timing.computeStart, done.timing.computeEnd, nowNs()),
        "reporting batch statistics");
  }
}

}  // namespace triton_pipeline::detail
