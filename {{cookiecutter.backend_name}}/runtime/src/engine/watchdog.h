// Enforces max_request_seconds. A thread cannot be stopped, so a request that
// exceeds it takes the instance out of service, and all its requests fail.
#pragma once

#include "core/task_timer.h"
#include "engine/frame_pool.h"
#include "engine/request_queue.h"

namespace triton_pipeline::detail {

class Watchdog {
 public:
  Watchdog(
      const FrameResources& resources, FramePool& frames, RequestQueue& queue);

  // The scheduler holds the lock during a batch, except in the pipeline's code.
  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }
  void enterPipeline(const Frame& first) noexcept;
  void leavePipeline() noexcept;

  bool timedOut() const noexcept { return timedOut_; }
  void stop() noexcept { timer_.stop(); }

 private:
  void check();
  bool isBusy(const Frame& frame) const noexcept;
  void report(Frame& frame, bool takenOver, const std::string& cause) const;

  const Environment& environment_;
  Health& health_;
  FramePool& frames_;
  RequestQueue& queue_;
  const double limit_;  // in seconds

  std::mutex mutex_;
  const Frame* inPipeline_ = nullptr;
  std::atomic<bool> timedOut_{false};
  TaskTimer timer_;
};

}  // namespace triton_pipeline::detail
