#include "triton/served_model.h"

#include "triton/movers.h"
#include "triton/process.h"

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

ModelSetup setupOf(TRITONBACKEND_Model* model, Serving& serving)
{
  ModelSetup setup;
  setup.name = get(TRITONBACKEND_ModelName, model);
  setup.version =
      static_cast<std::int64_t>(get(TRITONBACKEND_ModelVersion, model));
  setup.directory = folderOf(TRITONBACKEND_ModelRepository, model);
  if (serverHasNamespaces()) {
    setup.space = setup.directory.substr(0, setup.directory.rfind('/'));
  }

  Json config = fetchConfig(model);
  const bool mayComplete = get(TRITONBACKEND_ModelAutoCompleteConfig, model);
  if (readConfig(config, mayComplete, setup, serving)) {
    storeConfig(model, setup.configJson);
  }
  return setup;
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

ServedModel::ServedModel(TRITONBACKEND_Model* handle)
    : memory(
          get(TRITONBACKEND_BackendMemoryManager,
              get(TRITONBACKEND_ModelBackend, handle))),
      host(get(TRITONBACKEND_ModelServer, handle)),
      loaded(host, setupOf(handle, serving))
{
  const std::string folder = folderOf(
      TRITONBACKEND_BackendArtifacts, get(TRITONBACKEND_ModelBackend, handle));
  for (const std::string& warning : libraryWarnings(folder)) {
    loaded.log(LogLevel::Warning, {warning});
  }
}

ServedInstance::ServedInstance(
    TRITONBACKEND_ModelInstance* handle, ServedModel& model)
    : pool_(handle, model.loaded.setup().signature, model.serving),
      engine_(
          model.loaded, get(TRITONBACKEND_ModelInstanceName, handle),
          deviceOf(handle), [&model](const Device& device) {
            return makeTritonMover(
                device, model.loaded.setup().pinning, model.memory);
          })
{
}

void ServedInstance::requireReady()
{
  engine_.health().require();
  if (!engine_.context().ready()) {
    raise(ErrorCode::Unavailable, {"the pipeline called setReady(false)"});
  }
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
  const Execution done = engine_.execute({batch_.data(), batch_.size()});
  if (done.rows > 0) {
    logged(
        TRITONBACKEND_ModelInstanceReportBatchStatistics(
            pool_.instance, done.rows, done.timing.start,
            done.timing.computeStart, done.timing.computeEnd, nowNs()),
        "reporting batch statistics");
  }
}

}  // namespace triton_pipeline::detail
