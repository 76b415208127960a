#include "services/model_calls.h"

#include "calls/callee.h"
#include "core/failure.h"
#include "services/environment.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

// The callee reads on a stream of its own, and after a timeout goes on reading.
void prepareInputs(Tensors& inputs, bool mustOwn, const Device& device)
{
  if (std::any_of(inputs.begin(), inputs.end(), [](const Tensor& input) {
        return input.device() != kHost;
      })) {
    device.makeCurrent();
    device.finishWork();
  }
  for (Tensor& input : inputs) {
    if (mustOwn && !input.ownsData()) {
      input = copyOf(input, input.device(), device);
    }
  }
}

// A thread of a pipeline that defers may be working while the instance is free.
const void* blockedBy(Environment& caller)
{
  const bool defers = caller.model.config().signature.defers;
  if (defers ? !caller.current.isCallsThread() : !caller.current.inCall()) {
    return nullptr;
  }
  caller.blockedByCall = true;
  return &caller;
}

// After an early finish(), runPipeline goes on for no request.
RequestRef callersRequest(const Environment& caller)
{
  RequestRef request = caller.current.known();
  return LockedRequest(request) ? request : RequestRef();
}

class ModelInServer final : public Callee {
 public:
  ModelInServer(
      Environment& caller, RequestRef parent, std::string_view name,
      std::int64_t version)
      : caller_(caller),
        parent_(std::move(parent)),
        name_(name),
        version_(version)
  {
  }

  std::shared_ptr<PendingCall> start(
      Tensors inputs, const CallOptions& options,
      bool oneResponse) const override;

  bool ready() const override
  {
    return caller_.model.host().modelReady(name_, version_);
  }

  void setLoaded(bool loaded) const override
  {
    if (loaded && name_ == caller_.model.config().name) {
      raise({"model \"", name_, "\" cannot load itself"});
    }
    caller_.model.host().setModelLoaded(name_, loaded);
  }

 private:
  Environment& caller_;
  const RequestRef parent_;
  const std::string name_;
  const std::int64_t version_;
};

std::shared_ptr<PendingCall> ModelInServer::start(
    Tensors inputs, const CallOptions& options, bool oneResponse) const
{
  const Device& device = caller_.device;
  const ModelConfig& own = caller_.model.config();
  const RequestRef parent =
      parent_.turn != 0 ? parent_ : callersRequest(caller_);
  prepareInputs(inputs, options.timeout.count() > 0, device);
  auto call = std::make_shared<PendingCall>(
      name_, std::move(inputs), options.timeout, oneResponse,
      caller_.callTimer);

  const std::exception_ptr error = attempt([&] {
    if (name_ == own.name && (version_ == -1 || version_ == own.version)) {
      raise({"a model cannot call itself, because it would wait for ever"});
    }
    if (options.outputsOnDevice && !device.isGpu()) {
      raise({"outputsOnDevice needs an instance of KIND_GPU"});
    }
    const void* identity = nullptr;
    if (parent.turn != 0) {
      const LockedRequest group(parent);
      if (group->cancelled()) {
        raise(ErrorCode::Cancelled, {"the call was cancelled"});
      }
      group->adopt(call);
      identity = group->first().identity();
    }
    call->begin();
    const auto spawnTrace = [&parent] {
      const LockedRequest group(parent);
      return group ? group->first().spawnTrace() : nullptr;
    };
    caller_.model.host().submit(
        {name_, version_, call->inputs(), options,
         options.outputsOnDevice ? device.id() : kHost, spawnTrace,
         blockedBy(caller_), identity},
        call);
  });
  if (error) {
    call->fail(error);
    call->ended();
    call->released();
  }
  return call;
}

}  // namespace

Model modelInServer(
    Environment& caller, RequestRef parent, std::string_view name,
    std::int64_t version)
{
  return Model(
      std::make_shared<ModelInServer>(
          caller, std::move(parent), name, version));
}

}  // namespace triton_pipeline::detail
