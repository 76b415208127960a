// An instance's frames. Most need one; deferring and runBatch need more.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "core/frame.h"

namespace triton_pipeline::detail {

class FramePool {
 public:
  explicit FramePool(Engine& engine) : engine_(engine) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  // Waits for the frames that other threads are still answering.
  void waitForAll();

  // Frees the large buffers of frames that were not used since the last call.
  void trimIdle() noexcept;

  Frame& acquire();
  void recycle(Frame& frame) noexcept;

  Frame& owning(const void* outputs);

  // Throws Unavailable past max_deferred_requests.
  void countDeferred();
  void forgetDeferred() noexcept;

 private:
  Engine& engine_;
  std::mutex mutex_;
  std::condition_variable allReturned_;
  std::vector<std::unique_ptr<Frame>> all_;
  std::vector<Frame*> spare_;  // has room for them all
  std::size_t deferred_ = 0;
};

}  // namespace triton_pipeline::detail
