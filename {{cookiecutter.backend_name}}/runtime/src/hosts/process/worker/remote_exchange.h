// A request of the server's, as a worker sees it.
#pragma once

#include <list>

#include "hosts/process/shared_file.h"
#include "hosts/process/worker/link.h"
#include "model/config.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class RemoteRequests;

class RemoteExchange final : public Exchange {
 public:
  explicit RemoteExchange(RemoteRequests& requests) : requests_(requests) {}

  void begin(Reader& message);

  bool readSequence() override { return true; }
  void readTensors() override;
  const Parameters& parameters() override { return parameters_; }
  std::string_view id() const override { return id_; }
  bool cancelled() const noexcept override;
  std::chrono::microseconds timeout() const override;
  std::string traceContext() const override;
  const void* identity() const noexcept override;
  void* spawnTrace() const noexcept override
  {
    return nullptr;
  }  // the proxy does
  Memory addOutput(
      const Port& port, const Shape& shape, std::size_t size,
      Place preferred) override;
  void addParameter(const Parameter& parameter) override;
  void send(const std::exception_ptr& failure) override;
  void addSpan(
      std::string_view stage, std::uint64_t start, std::uint64_t end) override;
  void noteReturned() noexcept override;
  void finish(const Timing& timing) noexcept override;

 private:
  struct Output {
    std::size_t port;
    Shape shape;
    std::size_t size;
    Segment segment;
  };

  void writeResponse(Writer& out, const std::exception_ptr& failure) const;
  void clearResponse(bool serverHasIt) noexcept;

  RemoteRequests& requests_;
  std::uint64_t number_ = 0;
  std::string id_;
  Parameters parameters_;
  std::exception_ptr refusal_;  // the proxy's
  mutable std::atomic<bool> cancelled_{false};
  mutable std::atomic<std::uint64_t> askedAt_{0};
  std::vector<Output> outputs_;
  Parameters responseParameters_;
};

// The exchanges and their memory, kept so that a warm request allocates
// nothing.
class RemoteRequests {
 public:
  RemoteRequests(Link& link, const ModelConfig& config)
      : link_(link), config_(config)
  {
  }

  // For the main thread; valid until the next call.
  Exchanges readBatch(Reader& message);

  // So many end before the next Done, and the last one's answer leaves with it.
  void expectEnds(std::size_t count) noexcept { unfinished_ = count; }

 private:
  Link& link_;
  const ModelConfig& config_;
  SharedFile inputs_{Descriptor(kInputsFile)};
  std::vector<Exchange*> batch_;
  std::size_t unfinished_ = 0;  // used where the pipeline never defers

  std::mutex mutex_;  // for what follows
  SharedFile outputs_{Descriptor(kOutputsFile)};
  std::vector<Segment> beingRead_;  // by the server, until its next batch
  std::list<RemoteExchange> all_;
  std::vector<RemoteExchange*> spare_;

  friend RemoteExchange;
};

}  // namespace triton_pipeline::detail
