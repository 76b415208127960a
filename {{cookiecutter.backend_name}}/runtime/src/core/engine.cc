// An instance's life: starting, stopping, and dying of a fatal error.
#include "core/engine.h"

#include <algorithm>
#include <cstdlib>

#include "replay/dumper.h"

namespace triton_pipeline::detail {
namespace {

// Lets a pipeline use context() in its constructor, which takes no arguments.
thread_local Engine* constructingEngine = nullptr;

thread_local Frame* answeringFrame = nullptr;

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

Context& PipelineBase::context() const
{
  if (engine_ == nullptr) {
    raise(
        {"this pipeline was not constructed by the runtime, so it has no "
         "context; in a test, use tp::Runner"});
  }
  return engine_->context();
}

Frame& PipelineBase::currentFrame() const
{
  context();
  return engine_->currentFrame();
}

Frame& PipelineBase::frameOwning(const void* outputs) const
{
  context();
  return engine_->frames().owning(outputs);
}

Engine::Engine(
    LoadedModel& model, std::string name, int device,
    const MoverFactory& makeMover)
    : model_(model),
      name_(std::move(name)),
      device_(device),
      mover_(makeMover(device_)),
      context_(*this),
      frames_(*this),
      sequences_(device_, model.setup().sequences, settings().maxSequences)
{
  requireGpuIfOnDevice(signature().inputs, device);
  requireGpuIfOnDevice(signature().outputs, device);
  frames_.recycle(frames_.acquire());

  Engine* const outer = std::exchange(constructingEngine, this);
  const std::exception_ptr error = attempt([this] {
    pipeline_ = signature().registration->create();
    device_.makeCurrent();
    pipeline_->initializePipeline();
    device_.makeCurrent();
    device_.finishWork();
  });
  constructingEngine = outer;
  if (error) {
    destroyPipeline();
    std::rethrow_exception(error);
  }
  // A function has no start-up, and reads its parameters in the first call.
  if (!signature().registration->isFunction) {
    model_.reportUnreadParameters();
  }
}

Engine::~Engine()
{
  // When instance_group changes, Triton does not wait for deferred requests.
  frames_.waitForAll();
  attempt([this] { device_.makeCurrent(); });
  sequences_.close();
  const std::exception_ptr error =
      attempt([this] { pipeline_->finalizePipeline(); });
  if (error) {
    model_.log(
        LogLevel::Error,
        {"finalizePipeline threw: ", Failure(error).message()});
  }
  destroyPipeline();
}

void Engine::destroyPipeline() noexcept
{
  attempt([this] {
    device_.makeCurrent();
    device_.wait();
  });
  pipeline_.reset();
  attempt([this] { device_.makeCurrent(); });
}

Engine::Answering::Answering(Frame& frame) noexcept
    : outer_(std::exchange(answeringFrame, &frame))
{
}

Engine::Answering::~Answering()
{
  answeringFrame = outer_;
}

Frame& Engine::currentFrame() const
{
  Frame* frame = callersFrame();
  // Where a pipeline defers, an unknown thread may be working for an earlier
  // request, and must not be handed another client's.
  if (frame == nullptr && !defers_) {
    frame = current_.load(std::memory_order_acquire);
  }
  if (frame == nullptr) {
    raise(
        {"request() works only in runPipeline and Deferred::answer; in "
         "runBatch "
         "use call.request, and in other threads the handle's request()"});
  }
  return *frame;
}

Frame* Engine::callersFrame() const noexcept
{
  if (answeringFrame != nullptr && &answeringFrame->engine() == this) {
    return answeringFrame;
  }
  return executingThread_ == std::this_thread::get_id() ? current_.load()
                                                        : nullptr;
}

void Engine::keep(const SharedStore::Object& object)
{
  const std::lock_guard lock(keptMutex_);
  if (std::find(kept_.begin(), kept_.end(), object) == kept_.end()) {
    kept_.push_back(object);
  }
}

void Engine::inspect(const std::exception_ptr& error) noexcept
{
  if (health_.killedBy(error)) {
    model_.log(
        LogLevel::Error,
        {"instance ", name_, " is out of service: ", Failure(error).message()});
  }
}

void Engine::exitIfAsked() const noexcept
{
  if (health_.dead() && settings().exitOnFatal) {
    constexpr int kInternalSoftwareError = 70;
    model_.log(LogLevel::Error, {"exiting, as exit_on_fatal asks"});
    // Time for the error to leave. An orderly exit could hang on a dead GPU.
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    std::_Exit(kInternalSoftwareError);
  }
}

void Engine::recordFailure(Exchange& exchange) noexcept
{
  if (model_.dumper() != nullptr) {
    model_.dumper()->save(exchange, device_);
  }
}

}  // namespace triton_pipeline::detail
