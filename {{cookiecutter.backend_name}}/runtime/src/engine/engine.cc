#include "engine/engine.h"

#include <utility>

#include "core/failure.h"
#include "crash/user_code.h"

namespace triton_pipeline::detail {
namespace {

// Lets a pipeline use context() in its constructor, which takes no arguments.
thread_local Engine* constructingEngine = nullptr;

void requireGpuIfOnDevice(const std::vector<Port>& ports, int device)
{
  for (const Port& port : ports) {
    if (port.onDevice && device == kHost) {
      throw NoGpu(concat(
          {"tensor \"", port.name,
           "\" is a device tensor, but this instance has no GPU; it needs a "
           "GPU and instance_group { kind: KIND_GPU }",
           builtWithCuda() ? ""
                           : ", and set(TRITON_PIPELINE_CUDA ON) in "
                             "CMakeLists.txt"}));
    }
  }
}

}  // namespace

PipelineBase::PipelineBase() : engine_(constructingEngine) {}

Engine& engineOf(const PipelineBase& pipeline)
{
  if (pipeline.engine_ == nullptr) {
    raise(
        {"this pipeline was not constructed by the runtime, so it has no "
         "context; in a test, use tp::Runner"});
  }
  return *pipeline.engine_;
}

Context& PipelineBase::context() const
{
  return engineOf(*this).context_;
}

RequestRef currentRequestOf(const PipelineBase& pipeline)
{
  return engineOf(pipeline).environment_.current.get();
}

bool sendOutputs(const PipelineBase& pipeline, const void* outputs)
{
  return engineOf(pipeline).scheduler_.frameOwning(outputs).send(nullptr);
}

Engine::Engine(
    LoadedModel& model, std::string name, int device,
    const MoverFactory& makeMover)
    : registration_(findRegistration(model.config().signature.pipeline)),
      environment_(model, std::move(name), device),
      mover_(makeMover(environment_.device)),
      health_(model, environment_.name),
      context_(environment_),
      scheduler_(
          {registration_, model.config(), environment_, *mover_, health_})
{
  const Signature& signature = model.config().signature;
  if (signature.anyInputs == AnySide::No) {
    requireGpuIfOnDevice(signature.inputs, device);
  }
  if (signature.anyOutputs == AnySide::No) {
    requireGpuIfOnDevice(signature.outputs, device);
  }

  Engine* const outer = std::exchange(constructingEngine, this);
  const std::exception_ptr error = attempt([this] {
    const UserCode running(environment_, "initializePipeline");
    pipeline_ = registration_.create();
    environment_.device.makeCurrent();
    pipeline_->initializePipeline();
    environment_.device.makeCurrent();
    environment_.device.finishWork();
  });
  constructingEngine = outer;
  if (error) {
    destroyPipeline();
    std::rethrow_exception(error);
  }
  // A function has no start-up, and reads its parameters in the first call.
  if (!registration_.isFunction) {
    model.reportUnreadParameters();
  }
}

Engine::~Engine()
{
  const UserCode running(environment_, "finalizePipeline");
  scheduler_.stop();
  const std::exception_ptr error =
      attempt([this] { pipeline_->finalizePipeline(); });
  if (error) {
    environment_.model.log(
        LogLevel::Error,
        {"finalizePipeline threw: ", Failure(error).message()});
  }
  destroyPipeline();
}

void Engine::destroyPipeline() noexcept
{
  const Device& device = environment_.device;
  attempt([&] {
    device.makeCurrent();
    device.endCapture();
    device.wait();
  });
  pipeline_.reset();
  attempt([&] { device.makeCurrent(); });
}

void Engine::requireReady() const
{
  health_.require();
  if (!context_.ready()) {
    raise(ErrorCode::Unavailable, {"the pipeline called setReady(false)"});
  }
}

}  // namespace triton_pipeline::detail
