// The state of an instance's live sequences. Triton does not say when it drops
// an idle or cancelled one, so we keep time ourselves.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/task_timer.h"
#include "device/device.h"
#include "model/config.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class SequenceState {
 public:
  // The value of an implicit state. No block: it has its first value still.
  struct Carried {
    Shape shape;
    std::shared_ptr<const Block> block;
  };

  void* of(const void* type, std::shared_ptr<void> (*make)());

  Carried carried(std::size_t state);
  // Memory for the next value, which carry() then makes the current one.
  std::shared_ptr<const Block> roomFor(
      std::size_t state, std::size_t size, Place place);
  void carry(std::size_t state, Carried next);

  // For an iterative sequence, whose last step is known only afterwards.
  std::atomic<bool> ended{false};
  std::size_t responses = 0;

 private:
  struct Implicit {
    Carried current;
    std::shared_ptr<const Block> spare;
  };

  Implicit& implicit(std::size_t state);

  std::mutex mutex_;  // the direct batcher lets deferred steps overlap
  std::vector<std::pair<const void*, std::shared_ptr<void>>> values_;
  std::vector<Implicit> implicit_;
};

class Sequences {
 public:
  Sequences(
      const Device& device, std::optional<SequencePolicy> policy,
      std::size_t limit);
  Sequences(const Sequences&) = delete;
  Sequences& operator=(const Sequences&) = delete;
  ~Sequences() { close(); }

  // Lasts for an execution, so that no state is destroyed beside user code.
  class Busy {
   public:
    explicit Busy(Sequences& sequences);
    Busy(const Busy&) = delete;
    Busy& operator=(const Busy&) = delete;
    ~Busy();

   private:
    Sequences& sequences_;
  };

  // Gives the step its state. After the last step, only that step holds it.
  void attach(SequenceStep& step);

  // Drops every state.
  void close() noexcept;

 private:
  using Clock = std::chrono::steady_clock;

  struct Live {
    std::shared_ptr<SequenceState> state;
    bool usedSinceSweep = true;
    Clock::time_point lastUse;
    bool overdue = false;
    std::uint64_t overdueSince = 0;  // in executions
  };

  void dropEnded() noexcept;
  void sweep() noexcept;
  Clock::duration sweepInterval() const noexcept;

  const Device& device_;
  const bool expires_;
  const SequencePolicy policy_;
  const std::chrono::microseconds idle_;
  const std::size_t limit_;

  std::mutex mutex_;
  std::map<SequenceId, Live> live_;
  std::uint64_t executions_ = 0;
  Clock::time_point lastExecution_;
  Clock::time_point lastSweep_;
  TaskTimer sweeper_;
};

}  // namespace triton_pipeline::detail
