#include "hosts/triton/served_model.h"

#include <triton_pipeline/version.h>

#include "engine/engine.h"
#include "hosts/triton/movers.h"
#include "hosts/triton/process.h"

namespace triton_pipeline::detail {
namespace {

using MessageHandle = Handle<TRITONSERVER_Message, TRITONSERVER_MessageDelete>;
constexpr std::uint32_t kConfigVersion = 1;

Json fetchConfig(TRITONBACKEND_Model* model)
{
  TRITONSERVER_Message* made = nullptr;
  check(TRITONBACKEND_ModelConfig(model, kConfigVersion, &made));
  const MessageHandle message(made);
  const char* text = nullptr;
  std::size_t size = 0;
  check(TRITONSERVER_MessageSerializeToJson(made, &text, &size));
  return Json::parse({text, size});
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

ModelConfig configOf(TRITONBACKEND_Model* model)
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
  Json json = fetchConfig(model);
  Signature signature = signatureOf(findRegistration(pipelineNamedIn(json)));
  ModelConfig config = readConfig(
      std::move(identity), std::move(json), std::move(signature),
      get(TRITONBACKEND_ModelAutoCompleteConfig, model));
  if (config.completed) {
    storeConfig(model, config.json);
  }
  return config;
}

// Before the config is read, since a stale library may be why that fails.
ModelConfig announceAndConfigure(TRITONBACKEND_Model* model, const Host& host)
{
  const char* name = get(TRITONBACKEND_ModelName, model);
  const auto say = [&](LogLevel level, Pieces line) {
    host.log(level, asOneLine(concat(line)).c_str());
  };
  say(LogLevel::Info,
      {"triton_pipeline " TRITON_PIPELINE_VERSION " loads ", name});
  const std::string folder = folderOf(
      TRITONBACKEND_BackendArtifacts, get(TRITONBACKEND_ModelBackend, model));
  for (const std::string& warning : libraryWarnings(folder)) {
    say(LogLevel::Warning, {name, ": ", warning});
  }
  return configOf(model);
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
      loaded(host, announceAndConfigure(model, host))
{
}

ServedInstance::ServedInstance(
    TRITONBACKEND_ModelInstance* handle, ServedModel& model)
    : pool_(handle, model.loaded.config()),
      instance_(
          std::make_unique<Engine>(
              model.loaded, get(TRITONBACKEND_ModelInstanceName, handle),
              deviceOf(handle), [&model](const Device& device) {
                return makeTritonMover(
                    device, model.loaded.config().pinning, model.handle);
              }))
{
}

void ServedInstance::execute(
    TRITONBACKEND_Request** requests, std::uint32_t count) noexcept
{
  batch_.clear();
  for (std::uint32_t i = 0; i < count; ++i) {
    const std::exception_ptr error = attempt([&] {
      batch_.reserve(count);
      batch_.push_back(&pool_.acquire(requests[i]));
    });
    if (error) {
      TritonExchange unpooled(pool_);
      unpooled.begin(requests[i]);
      unpooled.error = error;
      const std::uint64_t now = nowNs();
      unpooled.answerAndRelease({now, now, now});
    }
  }
  const Execution done = instance_->execute({batch_.data(), batch_.size()});
  if (done.rows > 0) {
    logged(
        TRITONBACKEND_ModelInstanceReportBatchStatistics(
            pool_.instance, done.rows, done.timing.start,
            done.timing.computeStart, done.timing.computeEnd, nowNs()),
        "reporting batch statistics");
  }
}

}  // namespace triton_pipeline::detail
