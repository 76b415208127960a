// One call of a pipeline: its Inputs and Outputs, their staging memory, and the
// requests that it answers. Frames are reused, so a warm call allocates
// nothing.
#pragma once

#include <atomic>
#include <mutex>

#include "core/input_slot.h"
#include "core/output_slot.h"

namespace triton_pipeline::detail {

class Frame {
 public:
  explicit Frame(Engine& engine);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // From here on the frame owes each exchange its end. A call that may be
  // repeated must not write into a response, because that cannot be undone.
  void open(Exchanges exchanges, bool repeatable, std::uint64_t start);

  // Before and after the pipeline is called.
  void collect();
  void settle() const;
  void setTiming(const Timing& timing) noexcept { timing_ = timing; }

  // The engine holds an open frame, and so does a Deferred. The last one to let
  // go ends the requests and returns the frame to its pool.
  void defer();
  void hold() noexcept { ++holders_; }
  void release() noexcept;

  // Gives the exchanges back unanswered, unless a Deferred still holds them.
  bool withdraw() noexcept;

  // Where requests are joined, drops this call's results and says so.
  bool splitIfJoined(const std::string& output) noexcept;
  bool mustSplit() const noexcept { return mustSplit_; }

  // For a frame in the pool.
  void trimIfIdle() noexcept;

  // The first error stands, unless a later one `overrides`.
  void fail(std::exception_ptr error, bool overrides = false) noexcept;
  bool failed() noexcept;

  Memory allocate(std::size_t output, const Shape& shape, bool zeroed);
  void addResponseParameter(Parameter parameter);
  const Parameters& parameters();
  bool send();

  // A call to another model must not outlive the request that it reads.
  void adopt(const std::shared_ptr<PendingCall>& call);

  Engine& engine() const noexcept { return engine_; }
  const Members& members() const noexcept { return members_; }
  bool isOpen() const noexcept { return !exchanges_.empty(); }
  std::size_t rows() const noexcept { return rows_; }
  bool mayWriteInPlace() const noexcept { return inPlace_; }
  Exchanges exchanges() noexcept
  {
    return {exchanges_.data(), exchanges_.size()};
  }
  Exchange& first() const;
  bool requested(std::size_t output) const noexcept;
  bool cancelled() const noexcept;
  bool readsFrom(const Memory& memory) const noexcept;

 private:
  void complete() noexcept;
  void requireOutputs();
  void deliver();
  void quiesce() noexcept;
  void clearOutputs() noexcept;
  void close() noexcept;

  Engine& engine_;
  Members members_;
  std::vector<InputSlot> inputs_;
  std::vector<OutputSlot> outputs_;

  std::vector<Exchange*> exchanges_;
  std::size_t rows_ = 0;
  bool inPlace_ = false;
  std::atomic<bool> mustSplit_{false};
  bool usedSinceTrim_ = false;
  Timing timing_;
  std::atomic<int> holders_{0};
  std::atomic<bool> deferred_{false};

  std::mutex mutex_;  // for the outputs, and for what follows
  std::exception_ptr error_;
  Parameters responseParameters_;
  std::vector<std::weak_ptr<PendingCall>> calls_;
};

}  // namespace triton_pipeline::detail
