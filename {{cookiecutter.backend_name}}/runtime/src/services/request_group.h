// The requests that one call of a pipeline answers: one, or several that were
// joined. It is all that tp::Request and the other handles can reach.
#pragma once

#include <triton_pipeline/request_ref.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "core/text.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class Environment;
class PendingCall;

// While it is open, any thread may use it under mutex(). Once closed, it is its
// closer's alone.
class RequestGroup : public std::enable_shared_from_this<RequestGroup> {
 public:
  RequestGroup(const RequestGroup&) = delete;
  RequestGroup& operator=(const RequestGroup&) = delete;

  RequestRef ref() noexcept
  {
    return {
        weak_from_this(), openTurn_.load(std::memory_order_acquire) | kIssued};
  }
  bool isOpen() const noexcept
  {
    return openTurn_.load(std::memory_order_acquire) != 0;
  }
  bool isOpenFor(const RequestRef& request) const noexcept
  {
    return openTurn_.load(std::memory_order_acquire) == request.turn;
  }

  std::mutex& mutex() noexcept { return mutex_; }
  Environment& environment() const noexcept { return environment_; }
  Exchanges exchanges() const noexcept
  {
    return {exchanges_.data(), exchanges_.size()};
  }
  Exchange& first() const noexcept { return *exchanges_.front(); }
  bool joined() const noexcept { return exchanges_.size() > 1; }
  std::size_t rows() const noexcept { return rows_; }
  bool cancelled() const noexcept;
  bool traced() const noexcept { return traced_; }  // from any thread

  // For what a pipeline does that can be right for only one client. True where
  // requests are joined: the call's results are then dropped, each request runs
  // again alone, and the model stops joining.
  bool requireOwnCall(Pieces why) noexcept;
  bool needsOwnCalls() const noexcept { return needsOwnCalls_; }

  // Valid until the pipeline's call returns, though the request may end sooner.
  const Parameters& parameters();
  const SequenceId& sequenceId();

  void addResponseParameter(Parameter parameter);

  // A call to another model must not outlive the request that it reads, and is
  // cancelled with it.
  void adopt(const std::shared_ptr<PendingCall>& call);

 protected:
  RequestGroup(Environment& environment, bool lends)
      : lends_(lends), environment_(environment)
  {
  }
  ~RequestGroup() = default;

  void open(Exchanges exchanges);

  // Under the mutex. Handles throw from here on.
  void close() noexcept { openTurn_.store(0, std::memory_order_release); }

  bool hasCalls() const noexcept { return !calls_.empty(); }
  // Cancels the adopted calls, and waits until they have let go of the inputs.
  void dropCalls() noexcept;

  // For a call that goes on after its request has ended.
  void keepState() noexcept { stateInUse_ = first().sequence.state; }
  void forgetCopies() noexcept;

  const bool lends_;  // ModelConfig::lendsRequests
  Parameters responseParameters_;

 private:
  // In every turn that a handle holds, so that one made after the end differs
  // both from every open turn and from "no request".
  static constexpr std::uint64_t kIssued = 1;

  bool pollCalls() noexcept;
  void forEachCall(void (*visit)(PendingCall&)) const noexcept;

  Environment& environment_;
  std::mutex mutex_;
  std::uint64_t turns_ = 0;
  std::atomic<std::uint64_t> openTurn_{0};
  std::vector<Exchange*> exchanges_;
  bool needsOwnCalls_ = false;
  std::atomic<bool> traced_{false};
  std::size_t rows_ = 0;
  std::optional<Parameters> parameters_;
  std::optional<SequenceId> sequenceId_;
  std::shared_ptr<SequenceState> stateInUse_;
  std::vector<std::weak_ptr<PendingCall>> calls_;
  bool polled_ = false;
};

// Keeps a handle's request from ending for as long as it lives.
class LockedRequest {
 public:
  explicit LockedRequest(const RequestRef& request) noexcept;

  // False where the request has ended; then the others throw.
  explicit operator bool() const noexcept { return lock_.owns_lock(); }
  RequestGroup& operator*() const;
  RequestGroup* operator->() const { return &**this; }

 private:
  std::shared_ptr<RequestGroup> group_;
  std::unique_lock<std::mutex> lock_;
};

[[noreturn]] void throwEnded();

}  // namespace triton_pipeline::detail
