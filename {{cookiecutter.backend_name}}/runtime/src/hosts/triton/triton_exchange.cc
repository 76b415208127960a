#include "hosts/triton/triton_exchange.h"

#include <cstring>
#include <utility>

#include "core/failure.h"
#include "hosts/triton/response_statistics.h"

namespace triton_pipeline::detail {
namespace {

[[gnu::noinline]] void resizePieces(InputData& input, std::uint32_t count)
{
  input.pieces.resize(count);
}

void readPieces(
    TRITONBACKEND_Input* handle, std::uint32_t count, InputData& input)
{
  if (input.pieces.size() != count) {
    resizePieces(input, count);
  }
  input.size = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    Memory& piece = input.pieces[i];
    TritonPlace where;
    check(TRITONBACKEND_InputBuffer(
        handle, i, const_cast<const void**>(&piece.data), &piece.size,
        &where.type, &where.id));
    piece.place = where.place();
    input.size += piece.size;
  }
}

[[noreturn, gnu::cold]] void throwNoBuffer(const Port& port)
{
  raise({"output \"", port.name, "\": Triton gave no buffer for it"});
}

}  // namespace

TritonExchange::TritonExchange(ExchangePool& pool) noexcept : pool_(pool)
{
  streaming = pool.config.streams;
  iterative = pool.config.iterative();
}

TRITONBACKEND_Response* TritonExchange::response()
{
  if (response_ == nullptr) {
    check(TRITONBACKEND_ResponseNew(&response_, request_));
  }
  return response_;
}

void TritonExchange::noteFinalResponseSent() noexcept
{
  response_ = nullptr;
  finalSent_ = true;
  inputs.clear();
}

bool TritonExchange::readSequence()
{
  if (!pool_.config.sequences) {
    return true;
  }
  sequence.id = {};
  // Only the getter for the id's own kind succeeds.
  std::uint64_t number = 0;
  if (succeeded(TRITONBACKEND_RequestCorrelationId(request_, &number))) {
    sequence.id = number;
  } else {
    sequence.id = get(TRITONBACKEND_RequestCorrelationIdString, request_);
  }
  const std::uint32_t flags = get(TRITONBACKEND_RequestFlags, request_);
  sequence.start = (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_START) != 0;
  sequence.end =
      (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_END) != 0 || iterative;
  // A warm-up sample has no id either, but unlike a filler it wants outputs.
  warmup_ = !sequence.id && get(TRITONBACKEND_RequestOutputCount, request_) > 0;
  if (warmup_) {
    sequence.id = "warmup";
    sequence.start = true;
    sequence.end = true;
  }
  filler_ = !sequence.id;
  pool_.fillers += filler_ ? 1 : 0;
  return !filler_;
}

[[gnu::flatten]] void TritonExchange::readTensors()
{
  if (inputs.empty()) {
    makeInputs();
  }
  for (InputData& input : inputs) {
    input.present = false;
  }
  // By index, because asking for an absent input by name allocates an error.
  const std::uint32_t inputCount =
      get(TRITONBACKEND_RequestInputCount, request_);
  for (std::uint32_t i = 0; i < inputCount; ++i) {
    TRITONBACKEND_Input* handle = nullptr;
    check(TRITONBACKEND_RequestInputByIndex(request_, i, &handle));
    readInput(handle);
  }
  // Triton gives each name once, and only those of the config.
  const std::uint32_t outputCount =
      get(TRITONBACKEND_RequestOutputCount, request_);
  if (!wantsAll_ || outputCount != pool_.outputCount) {
    readRequested(outputCount);
  }
}

[[gnu::noinline]] void TritonExchange::makeInputs()
{
  inputs.resize(pool_.config.signature.inputs.size());
}

[[gnu::noinline]] void TritonExchange::readRequested(std::uint32_t count)
{
  const std::vector<Port>& ports = pool_.config.signature.outputs;
  wantsAll_ = false;
  requested.assign(ports.size(), 0);
  for (std::uint32_t i = 0; i < count; ++i) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(request_, i, &name));
    if (const Port* port = findPort(ports, name)) {
      requested[port->index] = 1;
    }
  }
  wantsAll_ = count == pool_.outputCount;
}

void TritonExchange::readInput(TRITONBACKEND_Input* handle)
{
  const char* name = nullptr;
  TRITONSERVER_DataType type{};
  const std::int64_t* shape = nullptr;
  std::uint32_t rank = 0;
  std::uint32_t pieces = 0;
  check(TRITONBACKEND_InputProperties(
      handle, &name, &type, &shape, &rank, nullptr, &pieces));
  for (const Port& port : pool_.config.signature.inputs) {
    // A sequence's controls and states are left out, and supplied later.
    if (std::strcmp(port.name.c_str(), name) == 0 && port.forClients) {
      InputData& input = inputs[port.index];
      input.present = true;
      input.type = static_cast<DataType>(type);
      input.shape.assign(shape, rank);
      readPieces(handle, pieces, input);
      return;
    }
  }
}

const Parameters& TritonExchange::parameters()
{
  if (!parameters_) {
    parameters_ = readParameters(
        request_, TRITONBACKEND_RequestParameterCount,
        TRITONBACKEND_RequestParameter);
  }
  return *parameters_;
}

std::string_view TritonExchange::id() const
{
  const std::string_view given = get(TRITONBACKEND_RequestId, request_);
  return given == "<id_unknown>" ? "" : given;
}

bool TritonExchange::cancelled() const noexcept
{
  bool flagged = false;
  return TRITONBACKEND_RequestIsCancelled != nullptr &&
         succeeded(TRITONBACKEND_RequestIsCancelled(request_, &flagged)) &&
         flagged;
}

std::chrono::microseconds TritonExchange::timeout() const
{
  if (TRITONBACKEND_InferenceRequestTimeoutMicroseconds == nullptr) {
    raise(
        ErrorCode::Unsupported,
        {"request().timeout() needs Triton 23.12 or later"});
  }
  return std::chrono::microseconds(
      std::min<std::uint64_t>(
          get(TRITONBACKEND_InferenceRequestTimeoutMicroseconds, request_),
          INT64_MAX));
}

TRITONSERVER_InferenceTrace* TritonExchange::trace() const noexcept
{
  TRITONSERVER_InferenceTrace* found = nullptr;
  return TRITONBACKEND_RequestTrace != nullptr &&
                 succeeded(TRITONBACKEND_RequestTrace(request_, &found))
             ? found
             : nullptr;
}

void* TritonExchange::spawnTrace() const noexcept
{
  TRITONSERVER_InferenceTrace* own = trace();
  TRITONSERVER_InferenceTrace* child = nullptr;
  if (own != nullptr && TRITONSERVER_InferenceTraceSpawnChildTrace != nullptr) {
    succeeded(TRITONSERVER_InferenceTraceSpawnChildTrace(own, &child));
  }
  return child;
}

std::string TritonExchange::traceContext() const
{
  TRITONSERVER_InferenceTrace* own = trace();
  const char* context =
      own != nullptr && TRITONSERVER_InferenceTraceContext != nullptr
          ? get(TRITONSERVER_InferenceTraceContext, own)
          : nullptr;
  return context != nullptr ? context : "";
}

Memory TritonExchange::addOutput(
    const Port& port, const Shape& shape, std::size_t size, Place preferred)
{
  TRITONBACKEND_Output* output = nullptr;
  check(TRITONBACKEND_ResponseOutput(
      response(), &output, port.name.c_str(),
      static_cast<TRITONSERVER_DataType>(port.type), shape.begin(),
      static_cast<std::uint32_t>(shape.rank())));
  // Needed for 0 bytes too: without it, the HTTP frontend crashes.
  void* data = nullptr;
  TritonPlace where({preferred.device, false});
  check(
      TRITONBACKEND_OutputBuffer(output, &data, size, &where.type, &where.id));
  if (data == nullptr && size > 0) {
    throwNoBuffer(port);
  }
  return {data, size, where.place()};
}

void TritonExchange::addParameter(const Parameter& parameter)
{
  const ParameterSetters<TRITONBACKEND_Response> setters{
      TRITONBACKEND_ResponseSetStringParameter,
      TRITONBACKEND_ResponseSetIntParameter,
      TRITONBACKEND_ResponseSetBoolParameter,
      TRITONBACKEND_ResponseSetDoubleParameter};
  // gRPC and JSON carry only UTF-8, and a client would lose the whole response.
  setters.set(
      response(), asUtf8(parameter.key()).c_str(), parameter,
      asUtf8(parameter.text()));
}

void TritonExchange::send(const std::exception_ptr& failure)
{
  response();
  const ErrorHandle sent(failure ? toTriton(failure) : nullptr);
  reportResponse(
      pool_.instance, request_, std::exchange(responseTiming, {}), sent.get());
  check(TRITONBACKEND_ResponseSend(
      std::exchange(response_, nullptr), 0, sent.get()));
}

[[gnu::flatten]] void TritonExchange::finish(const Timing& timing) noexcept
{
  if (!streaming || !finishLaterIfCancelled(timing)) {
    finishNow(timing);
  }
}

// If a cancelled stream ends while gRPC still has a write of it under way,
// Triton frees its state twice and crashes. That write fails within moments,
// and nothing tells a backend when.
[[gnu::noinline]] bool TritonExchange::finishLaterIfCancelled(
    const Timing& timing) noexcept
{
  return cancelled() && !attempt([&] {
           pool_.cancelledStreams_.add([this, timing] { finishNow(timing); });
         });
}

void TritonExchange::finishNow(const Timing& timing) noexcept
{
  answerAndRelease(timing);
  inUse_.store(false, std::memory_order_release);
}

// In this order: statistics need the request, and release may end the model.
void TritonExchange::answerAndRelease(const Timing& timing) noexcept
{
  if (response_ == nullptr || error || streaming || iterative) {
    answerAndReleaseAny(timing);
    return;
  }
  sendLast(nullptr);
  reportStatistics(timing, true);
  release();
}

[[gnu::noinline]] void TritonExchange::answerAndReleaseAny(
    const Timing& timing) noexcept
{
  // Triton frees the slot of a cancelled one only if it finds it in its queue.
  const bool again = iterative && !filler_ && !warmup_ &&
                     ((rescheduled && !error) || cancelled());
  rescheduled = false;
  if (again && releaseToRunAgain()) {
    return;
  }
  if (!std::exchange(finalSent_, false)) {
    sendFinal();
  }
  if (!std::exchange(filler_, false)) {
    reportStatistics(timing, !error);
  }
  error = nullptr;
  release();
}

void TritonExchange::reportStatistics(
    const Timing& timing, bool success) const noexcept
{
  logged(
      TRITONBACKEND_ModelInstanceReportStatistics(
          pool_.instance, request_, success, timing.start, timing.computeStart,
          timing.computeEnd, nowNs()),
      "reporting statistics");
}

void TritonExchange::release() noexcept
{
  if (parameters_) {
    forgetParameters();
  }
  logged(
      TRITONBACKEND_RequestRelease(request_, TRITONSERVER_REQUEST_RELEASE_ALL),
      "releasing a request");
}

[[gnu::noinline]] void TritonExchange::forgetParameters() noexcept
{
  parameters_.reset();
}

void TritonExchange::sendLast(TRITONSERVER_Error* failure) noexcept
{
  logged(
      TRITONBACKEND_ResponseSend(
          std::exchange(response_, nullptr),
          TRITONSERVER_RESPONSE_COMPLETE_FINAL, failure),
      "sending a response");
}

// Triton may refuse, as for a sequence that has expired. The request is then
// ours still, and has that error.
bool TritonExchange::releaseToRunAgain() noexcept
{
  constexpr std::uint32_t kReschedule = 2;  // named from 23.11 on
  parameters_.reset();
  error = attempt([this] {
    if (response_ != nullptr) {
      send(nullptr);
    }
    check(TRITONBACKEND_RequestRelease(request_, kReschedule));
  });
  responseTiming = {};
  return !error;
}

void TritonExchange::sendFinal() noexcept
{
  const ErrorHandle failure(error ? toTriton(error) : nullptr);
  if (responseTiming.start != 0) {
    const ErrorHandle unwanted(
        cancelled()
            ? TRITONSERVER_ErrorNew(
                  static_cast<TRITONSERVER_Error_Code>(ErrorCode::Cancelled),
                  "")
            : nullptr);
    reportResponse(
        pool_.instance, request_, std::exchange(responseTiming, {}),
        unwanted ? unwanted.get() : failure.get());
  }
  // A stream's client must not get an empty response as its last.
  if (response_ == nullptr && streaming && !error) {
    sendFinalFlag();
    return;
  }
  if (response_ == nullptr &&
      !logged(
          TRITONBACKEND_ResponseNew(&response_, request_),
          "creating a response")) {
    return;
  }
  sendLast(failure.get());
}

void TritonExchange::sendFinalFlag() const noexcept
{
  const auto end = [this] {
    check(TRITONBACKEND_ResponseFactorySendFlags(
        factoryOf(request_).get(), TRITONSERVER_RESPONSE_COMPLETE_FINAL));
  };
  logged(guarded(end), "ending a stream");
}

ExchangePool::ExchangePool(
    TRITONBACKEND_ModelInstance* owner, const ModelConfig& model)
    : instance(owner),
      config(model),
      outputCount(
          static_cast<std::size_t>(std::count_if(
              model.signature.outputs.begin(), model.signature.outputs.end(),
              [](const Port& port) { return port.forClients; }))),
      last_(&findFree())
{
}

TritonExchange& ExchangePool::acquire(TRITONBACKEND_Request* request)
{
  if (last_->inUse_.load(std::memory_order_acquire)) {
    last_ = &findFree();
  }
  last_->inUse_.store(true, std::memory_order_relaxed);
  last_->begin(request);
  return *last_;
}

// It goes on from where it last found one, since the oldest end first.
[[gnu::noinline]] TritonExchange& ExchangePool::findFree()
{
  for (std::size_t left = all_.size(); left > 0; --left) {
    TritonExchange& exchange = *all_[++searched_ % all_.size()];
    if (!exchange.inUse_.load(std::memory_order_acquire)) {
      return exchange;
    }
  }
  return *all_.emplace_back(std::make_unique<TritonExchange>(*this));
}

}  // namespace triton_pipeline::detail
