// A Triton request. It gets one final response and one release.
#pragma once

#include <atomic>

#include "core/task_timer.h"
#include "hosts/triton/bridge.h"
#include "hosts/triton/recorder.h"
#include "hosts/triton/spans.h"
#include "model/config.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class ExchangePool;

class TritonExchange final : public Exchange {
 public:
  explicit TritonExchange(ExchangePool& pool) noexcept;

  void begin(TRITONBACKEND_Request* request) noexcept { request_ = request; }

  TRITONBACKEND_Request* request() const noexcept { return request_; }

  // Opens one if need be. On a gRPC stream, a response that was opened must be
  // sent before the next is, so an error goes out on the open one.
  TRITONBACKEND_Response* response();

  // For a mover that has sent the open response itself. The inputs go with it.
  void noteFinalResponseSent() noexcept;

  // Its outputs must then be added through addOutput.
  bool mayBeRecorded() const noexcept { return recorded_ != nullptr; }

  bool readSequence() override;
  void readTensors() override;
  const Parameters& parameters() override;
  std::string_view id() const override;
  bool cancelled() const noexcept override;
  std::chrono::microseconds timeout() const override;
  std::string traceContext() const override;
  const void* identity() const noexcept override { return request_; }
  void* spawnTrace() const noexcept override;
  Memory addOutput(
      const Port& port, const Shape& shape, std::size_t size,
      Place preferred) override;
  void addParameter(const Parameter& parameter) override;
  void send(const std::exception_ptr& failure) override;
  void addSpan(
      std::string_view stage, std::uint64_t start, std::uint64_t end) override;
  void finish(const Timing& timing) noexcept override;

  // finish(), for an exchange that no pool owns.
  void answerAndRelease(const Timing& timing) noexcept;

 private:
  // Null where the request is not traced.
  TRITONSERVER_InferenceTrace* trace() const noexcept;
  bool readSequenceStep();
  void setParameter(const Parameter& parameter);
  void readInput(TRITONBACKEND_Input* handle);
  void finishNow(const Timing& timing) noexcept;
  bool shouldRunAgain() const noexcept;
  bool releaseToRunAgain() noexcept;
  void sendFinal() noexcept;
  void sendFinalFlag() const noexcept;

  ExchangePool& pool_;
  TRITONBACKEND_Request* request_ = nullptr;
  TRITONBACKEND_Response* response_ = nullptr;
  std::optional<Parameters> parameters_;
  std::shared_ptr<RecordedRequest> recorded_;
  Spans spans_;
  bool wantsInfo_ = false;
  bool filler_ = false;
  bool warmup_ = false;  // which Triton cannot reschedule
  bool finalSent_ = false;
  std::atomic<bool> inUse_{false};

  friend ExchangePool;
};

// An instance's exchanges, kept so that a warm request allocates nothing.
class ExchangePool {
 public:
  ExchangePool(
      TRITONBACKEND_ModelInstance* owner, const ModelConfig& model,
      bool takesCancelledBack, Recorder* ofModel, const Parameters& modelInfo);

  ExchangePool(const ExchangePool&) = delete;
  ExchangePool& operator=(const ExchangePool&) = delete;
  ~ExchangePool() { cancelledStreams_.drain(); }

  // For one thread at a time. An exchange is free again once it has finished.
  TritonExchange& acquire(TRITONBACKEND_Request* request);

  TRITONBACKEND_ModelInstance* const instance;
  const ModelConfig& config;
  const bool reschedulesCancelled;  // see shouldRunAgain
  Recorder* const recorder;         // or null
  const Parameters& info;   // for a request with the parameter pipeline_info
  std::size_t fillers = 0;  // among the requests of the running execution

 private:
  TritonExchange& findFree();

  std::vector<std::unique_ptr<TritonExchange>> all_;
  std::size_t searched_ = 0;
  TaskTimer cancelledStreams_;

  friend TritonExchange;
};

}  // namespace triton_pipeline::detail
