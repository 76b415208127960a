// Sends a request to another model through the server's in-process interface.
#include "hosts/triton/deadlocks.h"
#include "hosts/triton/triton_host.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

using SharedBlock = std::shared_ptr<const Block>;

// A request that Triton has. It keeps itself alive until both callbacks have
// come, which after a timeout can be long after its caller has gone.
struct CallInFlight {
  std::shared_ptr<CallListener> call;
  Handle<TRITONSERVER_InferenceRequest, TRITONSERVER_InferenceRequestDelete>
      request;
  int outputDevice = kHost;
  std::shared_ptr<CallInFlight> untilEnded;
  std::shared_ptr<CallInFlight> untilReleased;
};

TRITONSERVER_Error* allocateResult(
    TRITONSERVER_ResponseAllocator* /*allocator*/, const char* /*name*/,
    std::size_t size, TRITONSERVER_MemoryType /*preferred*/,
    std::int64_t /*preferredDevice*/, void* flight, void** buffer,
    void** bufferState, TRITONSERVER_MemoryType* type, std::int64_t* device)
{
  return guarded([&] {
    const Place place{static_cast<CallInFlight*>(flight)->outputDevice, false};
    SharedBlock block = std::make_shared<const Block>(size, place);
    void* data = block->memory().data;
    *bufferState = new SharedBlock(std::move(block));
    *buffer = data;
    *type = TritonPlace(place).type;
    *device = TritonPlace(place).id;
  });
}

TRITONSERVER_Error* releaseResult(
    TRITONSERVER_ResponseAllocator* /*allocator*/, void* /*buffer*/,
    void* bufferState, std::size_t /*size*/, TRITONSERVER_MemoryType /*type*/,
    std::int64_t /*device*/)
{
  delete static_cast<SharedBlock*>(bufferState);
  return nullptr;
}

// Never deleted: it must outlive every response.
TRITONSERVER_ResponseAllocator* resultAllocator()
{
  static TRITONSERVER_ResponseAllocator* const allocator = [] {
    TRITONSERVER_ResponseAllocator* made = nullptr;
    check(TRITONSERVER_ResponseAllocatorNew(
        &made, allocateResult, releaseResult, nullptr));
    return made;
  }();
  return allocator;
}

// The tensor shares the memory, so the response need not be kept: that would
// stop the callee from unloading.
Tensor takeOutput(TRITONSERVER_InferenceResponse* response, std::uint32_t index)
{
  const char* name = nullptr;
  TRITONSERVER_DataType type{};
  const std::int64_t* extents = nullptr;
  std::uint64_t rank = 0;
  const void* data = nullptr;
  std::size_t size = 0;
  TritonPlace where;
  void* bufferState = nullptr;
  check(TRITONSERVER_InferenceResponseOutput(
      response, index, &name, &type, &extents, &rank, &data, &size, &where.type,
      &where.id, &bufferState));
  Shape shape;
  shape.assign(extents, rank);
  // Some backends ask for no buffer where an output is empty.
  const SharedBlock block = data != nullptr && bufferState != nullptr
                                ? *static_cast<SharedBlock*>(bufferState)
                                : std::make_shared<const Block>();
  const Tensor tensor =
      tensorIn(block, name, static_cast<DataType>(type), shape);
  return tensor.type() == DataType::Bytes && tensor.device() != kHost
             ? copyOf(tensor, kHost, Device(kHost))
             : tensor;
}

Result resultOf(TRITONSERVER_InferenceResponse* response)
{
  check(TRITONSERVER_InferenceResponseError(response));
  Tensors outputs;
  const std::uint32_t count =
      get(TRITONSERVER_InferenceResponseOutputCount, response);
  outputs.reserve(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    outputs.push_back(takeOutput(response, i));
  }
  return {
      std::move(outputs),
      readParameters(
          response, TRITONSERVER_InferenceResponseParameterCount,
          TRITONSERVER_InferenceResponseParameter)};
}

void onResponse(
    TRITONSERVER_InferenceResponse* response, std::uint32_t flags, void* state)
{
  auto& flight = *static_cast<CallInFlight*>(state);
  const bool last = (flags & TRITONSERVER_RESPONSE_COMPLETE_FINAL) != 0;
  if (response != nullptr) {
    const Handle<
        TRITONSERVER_InferenceResponse, TRITONSERVER_InferenceResponseDelete>
        owned(response);
    const std::exception_ptr error = attempt([&] {
      Result result = resultOf(response);
      // Some streaming backends carry the final flag on an empty response.
      if (last && result.tensors().empty() && result.parameters().empty()) {
        flight.call->noteEmptyEnding();
      } else {
        flight.call->deliver(std::move(result));
      }
    });
    if (error) {
      flight.call->fail(error);
    }
  }
  if (last) {
    const auto held = std::move(flight.untilEnded);
    waits().endWaits(flight.request.get());
    flight.call->ended();
  }
}

void onRelease(
    TRITONSERVER_InferenceRequest* /*request*/, std::uint32_t flags,
    void* state)
{
  if ((flags & TRITONSERVER_REQUEST_RELEASE_ALL) != 0) {
    const auto held =
        std::move(static_cast<CallInFlight*>(state)->untilReleased);
    held->call->released();
  }
}

void addInputs(TRITONSERVER_InferenceRequest* request, const Tensors& inputs)
{
  for (const Tensor& input : inputs) {
    const char* name = input.name().c_str();
    check(TRITONSERVER_InferenceRequestAddInput(
        request, name, static_cast<TRITONSERVER_DataType>(input.type()),
        input.shape().begin(), input.shape().rank()));
    const TritonPlace where({input.device(), false});
    check(TRITONSERVER_InferenceRequestAppendInputData(
        request, name, input.data(), input.bytes(), where.type, where.id));
  }
}

void setSequence(
    TRITONSERVER_InferenceRequest* request, const CallOptions& options)
{
  const SequenceId& id = options.sequenceId;
  check(
      id.isString() ? TRITONSERVER_InferenceRequestSetCorrelationIdString(
                          request, id.str().c_str())
                    : TRITONSERVER_InferenceRequestSetCorrelationId(
                          request, id.number()));
  std::uint32_t flags = 0;
  if (options.sequenceStart) {
    flags |= TRITONSERVER_REQUEST_FLAG_SEQUENCE_START;
  }
  if (options.sequenceEnd) {
    flags |= TRITONSERVER_REQUEST_FLAG_SEQUENCE_END;
  }
  check(TRITONSERVER_InferenceRequestSetFlags(request, flags));
}

void setOptions(
    TRITONSERVER_InferenceRequest* request, const CallOptions& options)
{
  for (const std::string& name : options.outputs) {
    check(
        TRITONSERVER_InferenceRequestAddRequestedOutput(request, name.c_str()));
  }
  const ParameterSetters<TRITONSERVER_InferenceRequest> setters{
      TRITONSERVER_InferenceRequestSetStringParameter,
      TRITONSERVER_InferenceRequestSetIntParameter,
      TRITONSERVER_InferenceRequestSetBoolParameter,
      TRITONSERVER_InferenceRequestSetDoubleParameter};
  for (const Parameter& parameter : options.parameters) {
    const std::string& key = parameter.key();
    if ((key + parameter.text()).find('\0') != std::string::npos) {
      raise(
          {"parameter \"", key,
           "\" holds a NUL, where Triton would cut it; send it as a BYTES "
           "tensor"});
    }
    setters.set(request, key.c_str(), parameter, parameter.text());
  }
  check(TRITONSERVER_InferenceRequestSetId(request, options.requestId.c_str()));
  check(TRITONSERVER_InferenceRequestSetPriority(request, options.priority));
  if (options.timeout.count() > 0) {
    check(TRITONSERVER_InferenceRequestSetTimeoutMicroseconds(
        request, static_cast<std::uint64_t>(options.timeout.count())));
  }
  if (options.sequenceId) {
    setSequence(request, options);
  }
}

// A server that shuts down unloads the callee while its callers still run.
// Their clients should try another server, which NotFound would not tell them.
TRITONSERVER_InferenceRequest* newRequest(
    TRITONSERVER_Server* server, const CallRequest& request)
{
  const char* model = request.model.c_str();
  TRITONSERVER_InferenceRequest* made = nullptr;
  ErrorHandle refused(
      TRITONSERVER_InferenceRequestNew(&made, server, model, request.version));
  if (!refused) {
    return made;
  }
  bool live = false;
  if (!succeeded(TRITONSERVER_ServerIsLive(server, &live)) || !live) {
    raise(
        ErrorCode::Unavailable,
        {"the server takes no calls while it starts or shuts down"});
  }
  throwTritonError(refused.release());
}

}  // namespace

void TritonHost::submit(
    const CallRequest& request, const std::shared_ptr<CallListener>& call)
{
  const auto flight = std::make_shared<CallInFlight>();
  flight->call = call;
  flight->outputDevice = request.outputDevice;
  TRITONSERVER_InferenceRequest* made = newRequest(server_, request);
  flight->request.reset(made);
  addInputs(made, request.inputs);
  setOptions(made, request.options);
  check(TRITONSERVER_InferenceRequestSetReleaseCallback(
      made, onRelease, flight.get()));
  check(TRITONSERVER_InferenceRequestSetResponseCallback(
      made, resultAllocator(), flight.get(), onResponse, flight.get()));
  if (TRITONSERVER_InferenceRequestCancel != nullptr) {
    call->onCancel([weak = std::weak_ptr(flight)] {
      if (const auto live = weak.lock()) {
        succeeded(TRITONSERVER_InferenceRequestCancel(live->request.get()));
      }
    });
  }

  if (!waits().beginWait(
          this, request.blocked, request.parent, made, request.model.c_str(),
          request.version)) {
    raise(
        {"the call would wait for ever, because it closes a cycle of models "
         "whose instances all wait for one another"});
  }
  flight->untilEnded = flight;
  flight->untilReleased = flight;
  TRITONSERVER_Error* refused = TRITONSERVER_ServerInferAsync(
      server_, made,
      static_cast<TRITONSERVER_InferenceTrace*>(request.spawnTrace()));
  if (refused != nullptr) {
    waits().endWaits(made);
    flight->untilEnded.reset();
    flight->untilReleased.reset();
    throwTritonError(refused);
  }
}

void TritonHost::noteUnblocked(const void* instance) noexcept
{
  waits().endWaits(instance);
}

}  // namespace triton_pipeline::detail
