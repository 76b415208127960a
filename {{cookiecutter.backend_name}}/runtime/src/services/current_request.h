// Which request the calling thread is working on.
#pragma once

#include <thread>

#include "services/request_group.h"

namespace triton_pipeline::detail {

class CurrentRequest {
 public:
  // Around a call of the pipeline; runBatch has no one request. Helper threads
  // get the request too, unless an earlier one is still open: an unknown thread
  // may be working for that, and must not be handed another client's.
  void enter(
      const std::vector<RequestGroup*>& groups, bool isBatch,
      bool othersOpen) noexcept
  {
    RequestGroup* group = isBatch ? nullptr : groups.front();
    inCall_ = &groups;
    thread_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    forAnyThread_.store(
        othersOpen ? nullptr : group, std::memory_order_release);
    running_.store(group, std::memory_order_release);
  }
  void leave() noexcept
  {
    thread_.store({}, std::memory_order_relaxed);
    forAnyThread_.store(nullptr, std::memory_order_release);
    running_.store(nullptr, std::memory_order_release);
  }

  bool inCall() const noexcept { return thread_ != std::thread::id(); }
  bool isCallsThread() const noexcept
  {
    return thread_ == std::this_thread::get_id();
  }

  // While it lasts, this thread works for a deferred request.
  class Answering {
   public:
    explicit Answering(RequestGroup& group) noexcept;
    Answering(const Answering&) = delete;
    Answering& operator=(const Answering&) = delete;
    ~Answering();

   private:
    RequestGroup* outer_;
  };

  // The one that this thread is known to work on, or none.
  RequestRef known() const noexcept;

  // The same, or a helper thread's; throws where there is none.
  RequestRef get() const;

  // Of the requests that this thread works for, those that Triton traces.
  std::vector<RequestRef> traced() const;

 private:
  const std::vector<RequestGroup*>* inCall_ = nullptr;  // for the call's thread
  std::atomic<RequestGroup*> running_{nullptr};
  std::atomic<RequestGroup*> forAnyThread_{nullptr};
  std::atomic<std::thread::id> thread_{std::thread::id()};
};

}  // namespace triton_pipeline::detail
