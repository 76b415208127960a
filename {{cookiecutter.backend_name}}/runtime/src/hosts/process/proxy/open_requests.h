// The requests that one worker has, and their tensors' way there and back.
#pragma once

#include <mutex>

#include "engine/mover.h"
#include "hosts/process/proxy/child.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

// Fails a request that was read, and saves it where dumps are on.
void failAndDump(
    LoadedModel& model, Exchange& exchange, const std::exception_ptr& error,
    const Timing& timing) noexcept;

// One that was open when its worker died.
struct LostRequest {
  Exchange* exchange;
  bool returned;  // from the pipeline's call
};

class OpenRequests {
 public:
  OpenRequests(LoadedModel& model, const Mover& mover, Child& child);

  // Takes a batch, and puts it in an Execute message. One with an error goes
  // too, since it may start or end a sequence.
  // Where it throws, `taken` says whether it has them.
  void add(Exchanges batch, Writer& message, bool& taken);

  // For what the worker says of a request; false for any other message.
  bool handle(Reader& message, Writer& reply);

  // Those of the batch that are still open were deferred.
  void endBatch() noexcept;

  // Gives back those of the batch, or those that were deferred.
  void remove(bool ofBatch, std::vector<LostRequest>& to);

  // Null for a request that has ended.
  const void* identity(std::uint64_t number) noexcept;
  void* spawnTrace(std::uint64_t number) noexcept;

  // When the worker was last heard of about a request; 0 where it is idle.
  std::uint64_t waitingSince() noexcept;

 private:
  struct Open {
    std::uint64_t number;
    Exchange* exchange;
    Segment inputs;
    std::uint64_t start;
    bool inBatch;
    bool returned;
  };
  struct Output {
    const Port* port;
    Shape shape;
    Segment segment;
    Memory memory;
  };

  Memory gatherInputs(Open& open);
  void describeInputs(
      const Open& open, std::size_t size, Writer& message) const;
  Open& find(std::uint64_t number);
  std::exception_ptr readResponse(const Open& open, Reader& message);
  void readOutputs(Reader& message, const Exchange& exchange);
  void deliver(Exchange& exchange, const Parameters& parameters) noexcept;
  void deliverStrings(Exchange& exchange, const Output& output) const;
  void finish(Open& open, Reader& message);

  LoadedModel& model_;
  const Mover& mover_;
  Child& child_;
  Signature
      onHost_;  // whatever the pipeline declares, tensors cross on the host

  std::mutex mutex_;
  std::vector<Open> open_;
  std::uint64_t numbered_ = 0;
  std::uint64_t lastNews_ = 0;
  bool inBatch_ = false;
  std::vector<Output> outputs_;
  Buffer bounce_;
};

}  // namespace triton_pipeline::detail
