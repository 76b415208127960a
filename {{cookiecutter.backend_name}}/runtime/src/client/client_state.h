// What the copies of a tp::Client share.
#pragma once

#include "client/transport.h"

namespace triton_pipeline::detail {

class ClientState {
 public:
  using Callback = std::function<void(Future)>;

  static std::shared_ptr<ClientState> make(
      std::shared_ptr<Transport> transport, std::chrono::microseconds timeout);

  // Fills in the call's `pending`. With `onDone`, that gets the call's future.
  std::shared_ptr<PendingCall> start(
      ClientCall call, Tensors inputs, Callback onDone);

  const std::shared_ptr<Transport>& transport() const noexcept
  {
    return transport_;
  }

 private:
  ClientState(
      std::shared_ptr<Transport> transport, std::chrono::microseconds timeout)
      : timeout_(timeout), transport_(std::move(transport))
  {
  }

  void waitForCalls() noexcept;
  void noteOver() noexcept;

  const std::chrono::microseconds timeout_;
  const std::shared_ptr<Transport> transport_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t open_ = 0;

  const std::shared_ptr<TaskTimer> timeouts_ = std::make_shared<TaskTimer>();
  TaskTimer callbacks_;
};

}  // namespace triton_pipeline::detail
