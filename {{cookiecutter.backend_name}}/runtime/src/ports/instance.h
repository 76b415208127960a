// What a host hands its requests to: an Engine, or whatever stands for one that
// runs elsewhere.
#pragma once

#include "ports/exchange.h"

namespace triton_pipeline::detail {

// What Triton's batch statistics want. No rows: the pipeline was not called.
struct Execution {
  std::size_t rows = 0;
  Timing timing;
};

class Instance {
 public:
  Instance() = default;
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // Waits for the requests that are still open.
  virtual ~Instance() = default;

  // Finishes every exchange, now or later. One batch at a time.
  virtual Execution execute(Exchanges exchanges) noexcept = 0;

  // Throws the reason why it is not. From any thread.
  virtual void requireReady() const = 0;

  // A call exceeded max_request_seconds, and has not returned. Then neither
  // this nor its model may be destroyed.
  virtual bool stillRunning() noexcept { return false; }
};

}  // namespace triton_pipeline::detail
