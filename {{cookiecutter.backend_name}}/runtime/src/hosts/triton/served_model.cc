#include "hosts/triton/served_model.h"

#include <triton_pipeline/version.h>

#include <algorithm>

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
      loaded(host, configOf(*this))
{
}

ServedInstance::ServedInstance(
    TRITONBACKEND_ModelInstance* handle, ServedModel& model)
    : model_(model),
      pool_(handle, model.loaded.config()),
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
  if (!instance_->stuck()) {
    delete this;
    return;
  }
  model_.inUseForEver = true;
  waits().removeInstance(&model_.host);
  model_.loaded.log(
      LogLevel::Warning,
      {"a pipeline that hangs is left running, and is not finalized"});
}

[[gnu::noinline]] void ServedInstance::makeRoom(std::size_t count)
{
  batch_ = std::make_unique<Exchange*[]>(count);
  capacity_ = count;
}

// With the exception that is being handled.
[[gnu::cold, gnu::noinline]] void ServedInstance::refuseUnpooled(
    TRITONBACKEND_Request** first, TRITONBACKEND_Request** last) noexcept
{
  for (; first != last; ++first) {
    TritonExchange unpooled(pool_);
    unpooled.begin(*first);
    unpooled.error = std::current_exception();
    const std::uint64_t now = nowNs();
    unpooled.answerAndRelease({now, now, now});
  }
}

void ServedInstance::execute(
    TRITONBACKEND_Request** requests, std::uint32_t count) noexcept
{
  pool_.fillers = 0;
  std::size_t taken = 0;
  try {
    if (count > capacity_) {
      makeRoom(count);
    }
    for (; taken < count; ++taken) {
      batch_[taken] = &pool_.acquire(requests[taken]);
    }
  } catch (...) {
    refuseUnpooled(requests + taken, requests + count);
  }
  const Execution done = instance_->execute({batch_.get(), taken});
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
