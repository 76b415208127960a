// One request and its responses, as Triton or the Runner presents them.
#pragma once

#include <triton_pipeline/parameters.h>
#include <triton_pipeline/sequence.h>

#include <chrono>
#include <exception>
#include <memory>
#include <vector>

#include "core/failure.h"
#include "device/memory.h"
#include "model/signature.h"

namespace triton_pipeline::detail {

class SequenceState;

// steady_clock nanoseconds, as Triton's statistics want them.
struct Timing {
  std::uint64_t start = 0;
  std::uint64_t computeStart = 0;
  std::uint64_t computeEnd = 0;
};

inline std::uint64_t nowNs() noexcept
{
  const std::chrono::nanoseconds now =
      std::chrono::steady_clock::now().time_since_epoch();
  return static_cast<std::uint64_t>(now.count());
}

struct InputData {
  // By the client, and not supplied by the config.
  bool sent() const noexcept { return present && !supplied; }

  void setWhole(const Memory& memory)
  {
    pieces.assign(1, memory);
    size = memory.size;
  }

  bool present = false;
  bool supplied = false;
  DataType type = DataType::Bool;
  Shape shape;
  std::vector<Memory> pieces;  // split at any byte
  std::size_t size = 0;        // of them all
  std::size_t elements = 0;    // set by checkInputs
};

struct SequenceStep {
  SequenceId id;
  bool start = false;
  bool end = false;
  std::shared_ptr<SequenceState> state;
  std::vector<std::shared_ptr<const Block>> lent;  // its implicit state
};

// For the statistics of a stream's response. No start: it is not counted. No
// first write: it is empty.
struct ResponseTiming {
  std::uint64_t start = 0;
  std::uint64_t firstWrite = 0;
};

class Exchange {
 public:
  // Fills `sequence`. False for a filler, which only pads a batch.
  virtual bool readSequence() = 0;

  // Fills `inputs` and `requested`.
  virtual void readTensors() = 0;

  // Once these have succeeded, they are safe in a signal handler.
  virtual const Parameters& parameters() = 0;
  virtual std::string_view id() const = 0;

  virtual bool cancelled() const noexcept = 0;
  virtual std::chrono::microseconds timeout() const = 0;
  virtual std::string traceContext() const = 0;

  // For a call that this request makes, in the host's own terms; or null.
  virtual const void* identity() const noexcept = 0;
  virtual void* spawnTrace() const noexcept = 0;

  // These add to the open response, and open one if need be. An output can be
  // added once, and its memory may be of another kind than was preferred.
  virtual Memory addOutput(
      const Port& port, const Shape& shape, std::size_t size,
      Place preferred) = 0;
  virtual void addParameter(const Parameter& parameter) = 0;

  // Sends the open response of a stream, or `failure` where that is set.
  virtual void send(const std::exception_ptr& failure) = 0;

  // For a request that is `traced`: a stage ran between these times.
  virtual void addSpan(
      std::string_view /*stage*/, std::uint64_t /*start*/,
      std::uint64_t /*end*/)
  {
  }

  // The pipeline's call for it has returned, so it must never run again.
  virtual void noteReturned() noexcept {}

  // Sends the last response, or `error`. With no error, a request that is
  // `rescheduled` sends what is open and goes back to the host's queue. The
  // exchange is gone afterwards.
  virtual void finish(const Timing& timing) noexcept = 0;

  // Outside a stream, only a request's last step has a response.
  bool responds() const noexcept
  {
    return !error && (streaming || !rescheduled);
  }
  bool takes(const Port& output) const noexcept
  {
    return requested[output.index] != 0 && responds();
  }

  void keepFirstError(const std::exception_ptr& another) noexcept
  {
    if (!error) {
      error = another;
    }
  }

  std::vector<InputData> inputs;        // by port; none once they are gone
  std::vector<std::uint8_t> requested;  // by port
  SequenceStep sequence;
  std::size_t rows = 1;  // set by checkInputs
  bool streaming = false;
  bool iterative = false;
  bool rescheduled = false;
  bool traced = false;            // set by readTensors
  ResponseTiming responseTiming;  // of what send() or finish() sends next
  std::exception_ptr error;  // the one home of what the client will be told

 protected:
  Exchange() = default;
  ~Exchange() = default;
};

[[noreturn]] inline void throwCancelled()
{
  throw Error(ErrorCode::Cancelled, "the request was cancelled");
}

// Running the others twice would repeat responses, or changes to their state.
inline bool isRepeatable(const Exchange* exchange) noexcept
{
  return !exchange->streaming && !exchange->sequence.id;
}

// Ends a request that will not be run. A filler ends with no error.
inline void rejectUnread(
    Exchange& exchange, const std::exception_ptr& error) noexcept
{
  bool real = true;
  attempt([&] { real = exchange.readSequence(); });
  exchange.error = real ? error : nullptr;
  const std::uint64_t now = nowNs();
  exchange.finish({now, now, now});
}

// Some exchanges, next to each other in an array.
class Exchanges {
 public:
  Exchanges(Exchange* const* first, std::size_t count)
      : first_(first), count_(count)
  {
  }

  Exchange* const* begin() const noexcept { return first_; }
  Exchange* const* end() const noexcept { return first_ + count_; }
  std::size_t size() const noexcept { return count_; }
  Exchange& front() const noexcept { return **first_; }

 private:
  Exchange* const* first_;
  std::size_t count_;
};

}  // namespace triton_pipeline::detail
