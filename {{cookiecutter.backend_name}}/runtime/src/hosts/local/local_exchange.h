// A request that a test or run_pipeline makes, with its responses in memory.
#pragma once

#include <triton_pipeline/model.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "model/config.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class LocalExchange final : public Exchange {
 public:
  LocalExchange(
      const ModelConfig& config, const Tensors& tensors,
      const CallOptions& options, bool stream, std::size_t mostSteps = SIZE_MAX)
      : signature_(config.signature),
        tensors_(tensors),
        options_(options),
        mostSteps_(mostSteps)
  {
    streaming = stream;
    iterative = config.iterative();
    sequence.id = options.sequenceId;  // a config need not ask for one
  }

  // Waits for the end, which a deferring pipeline brings later. True where
  // that was only a step's, and the request is to be run again.
  bool wait() noexcept;

  std::vector<Result> takeResults() { return std::move(results_); }

  // If set, it gets each response in place of takeResults(). False cancels.
  std::function<bool(Result)> listener;

  bool readSequence() override;
  void readTensors() override;
  const Parameters& parameters() override { return options_.parameters; }
  std::string_view id() const override { return options_.requestId; }
  bool cancelled() const noexcept override
  {
    return cancelled_ || steps_ >= mostSteps_;
  }
  std::chrono::microseconds timeout() const override
  {
    return options_.timeout;
  }
  std::string traceContext() const override { return {}; }
  const void* identity() const noexcept override { return nullptr; }
  void* spawnTrace() const noexcept override { return nullptr; }
  Memory addOutput(
      const Port& port, const Shape& shape, std::size_t size,
      Place preferred) override;
  void addParameter(const Parameter& parameter) override;
  void send(const std::exception_ptr& failure) override;
  void finish(const Timing& timing) noexcept override;

 private:
  struct OpenOutput {
    const Port* port;
    Shape shape;
    std::shared_ptr<const Block> block;
  };

  void respond(Result result);

  const Signature& signature_;
  const Tensors& tensors_;
  const CallOptions& options_;
  const std::size_t mostSteps_;
  std::atomic<std::size_t> steps_{0};  // responses and reschedulings
  std::vector<OpenOutput> openOutputs_;
  Parameters openParameters_;
  std::vector<Result> results_;
  std::atomic<bool> cancelled_{false};

  std::mutex mutex_;
  std::condition_variable ended_;
  bool finished_ = false;
  bool resumed_ = false;
};

// Does a config's reshape from dim `first` on. The open dims keep their order.
Shape reshaped(
    const Shape& given, std::size_t first, const Shape& from, const Shape& to);

// Throws what a client would see of an error: a tp::Error, of the same class
// where it was one.
[[noreturn]] void throwAsError(const std::exception_ptr& error);

}  // namespace triton_pipeline::detail
