#include "hosts/triton/triton_exchange.h"

#include <algorithm>
#include <utility>

#include "core/failure.h"
#include "hosts/triton/response_statistics.h"

namespace triton_pipeline::detail {
namespace {

void readPieces(
    TRITONBACKEND_Input* handle, std::uint32_t count, InputData& input)
{
  input.pieces.resize(count);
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
    if (wantsInfo_) {
      for (const Parameter& fact : pool_.info) {
        setParameter(fact);
      }
    }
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
  const bool real = !pool_.config.sequences || readSequenceStep();
  if (real && !warmup_ && pool_.recorder != nullptr && !recorded_) {
    recorded_ = pool_.recorder->begin(*this);
  }
  return real;
}

bool TritonExchange::readSequenceStep()
{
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

void TritonExchange::readTensors()
{
  const Signature& signature = pool_.config.signature;
  inputs.resize(signature.inputs.size());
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
  requested.assign(signature.outputs.size(), 0);
  const std::uint32_t outputCount =
      get(TRITONBACKEND_RequestOutputCount, request_);
  for (std::uint32_t i = 0; i < outputCount; ++i) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(request_, i, &name));
    if (const Port* port = findPort(signature.outputs, name)) {
      requested[port->index] = 1;
    }
  }
  traced = TRITONSERVER_InferenceTraceReportActivity != nullptr &&
           trace() != nullptr;
  if (recorded_) {
    recorded_->noteInputsRead();
  }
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
  const Port* port = findPort(pool_.config.signature.inputs, name);
  // A sequence's controls and states are left out, and supplied later.
  if (port != nullptr && port->forClients) {
    InputData& input = inputs[port->index];
    input.present = true;
    input.type = static_cast<DataType>(type);
    input.shape.assign(shape, rank);
    readPieces(handle, pieces, input);
  }
}

const Parameters& TritonExchange::parameters()
{
  if (!parameters_) {
    parameters_ = readParameters(
        request_, TRITONBACKEND_RequestParameterCount,
        TRITONBACKEND_RequestParameter);
    const auto isOurs = [](const Parameter& each) {
      return each.key() == "pipeline_info";
    };
    const auto ours =
        std::find_if(parameters_->begin(), parameters_->end(), isOurs);
    if (ours != parameters_->end()) {
      wantsInfo_ = ours->text() != "false";
      parameters_->erase(ours);
    }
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
    raise({"output \"", port.name, "\": Triton gave no buffer for it"});
  }
  const Memory memory{data, size, where.place()};
  if (recorded_) {
    recorded_->noteOutput(port, shape, memory);
  }
  return memory;
}

void TritonExchange::addParameter(const Parameter& parameter)
{
  setParameter(parameter);
  if (recorded_) {
    recorded_->noteParameter(parameter);
  }
}

void TritonExchange::addSpan(
    std::string_view stage, std::uint64_t start, std::uint64_t end)
{
  if (traced) {
    spans_.add(stage, start, end);
  }
}

void TritonExchange::setParameter(const Parameter& parameter)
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
  if (recorded_) {
    recorded_->copyResponse(failure);
  }
  const ErrorHandle sent(failure ? toTriton(failure) : nullptr);
  reportResponse(
      pool_.instance, request_, std::exchange(responseTiming, {}), sent.get());
  check(TRITONBACKEND_ResponseSend(
      std::exchange(response_, nullptr), 0, sent.get()));
}

// If a cancelled stream ends while gRPC still has a write of it under way,
// Triton frees its state twice and crashes. That write fails within moments,
// and nothing tells a backend when.
void TritonExchange::finish(const Timing& timing) noexcept
{
  const auto finishLater = [&] {
    pool_.cancelledStreams_.add(std::chrono::milliseconds(20), [this, timing] {
      finishNow(timing);
      return false;
    });
  };
  if (!streaming || !cancelled() || attempt(finishLater)) {
    finishNow(timing);
  }
}

void TritonExchange::finishNow(const Timing& timing) noexcept
{
  answerAndRelease(timing);
  inUse_.store(false, std::memory_order_release);
}

// In this order: statistics need the request, and release may end the model.
void TritonExchange::answerAndRelease(const Timing& timing) noexcept
{
  const bool again = shouldRunAgain();
  rescheduled = false;
  if (!spans_.empty()) {
    spans_.report(trace());
  }
  if (again && releaseToRunAgain()) {
    recorded_.reset();
    wantsInfo_ = false;
    return;
  }
  if (recorded_) {
    pool_.recorder->end(std::exchange(recorded_, nullptr), *this);
  }
  if (!std::exchange(finalSent_, false)) {
    sendFinal();
  }
  if (!std::exchange(filler_, false)) {
    logged(
        TRITONBACKEND_ModelInstanceReportStatistics(
            pool_.instance, request_, !error, timing.start, timing.computeStart,
            timing.computeEnd, nowNs()),
        "reporting statistics");
  }
  error = nullptr;
  parameters_.reset();
  wantsInfo_ = false;
  logged(
      TRITONBACKEND_RequestRelease(request_, TRITONSERVER_REQUEST_RELEASE_ALL),
      "releasing a request");
}

// Triton frees the slot of a cancelled iterative request at once only if it
// finds the request in its queue. But from 25.10 on it then deletes the request
// in one thread while our release still uses it in another, so there the slot
// must wait for its idle time.
bool TritonExchange::shouldRunAgain() const noexcept
{
  return iterative && !filler_ && !warmup_ &&
         (cancelled() ? pool_.reschedulesCancelled : rescheduled && !error);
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
  // After an error, an ensemble miscounts its steps and never releases its
  // request. So a request that was cancelled ends empty: nobody reads the
  // answer.
  const bool endsEmpty = error && response_ == nullptr && cancelled() &&
                         Failure(error).code() == ErrorCode::Cancelled;
  const ErrorHandle failure(error && !endsEmpty ? toTriton(error) : nullptr);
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
  if (response_ == nullptr && streaming && !failure) {
    sendFinalFlag();
    return;
  }
  if (!logged(guarded([this] { response(); }), "creating a response") &&
      response_ == nullptr) {
    return;
  }
  logged(
      TRITONBACKEND_ResponseSend(
          std::exchange(response_, nullptr),
          TRITONSERVER_RESPONSE_COMPLETE_FINAL, failure.get()),
      "sending a response");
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
    TRITONBACKEND_ModelInstance* owner, const ModelConfig& model,
    bool takesCancelledBack, Recorder* ofModel, const Parameters& modelInfo)
    : instance(owner),
      config(model),
      reschedulesCancelled(takesCancelledBack),
      recorder(ofModel),
      info(modelInfo)
{
}

TritonExchange& ExchangePool::acquire(TRITONBACKEND_Request* request)
{
  TritonExchange& exchange = findFree();
  exchange.inUse_ = true;
  exchange.begin(request);
  return exchange;
}

// It goes on from where it last found one, since the oldest end first.
TritonExchange& ExchangePool::findFree()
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
