// An instance's frames. Most need one; deferring and runBatch need more.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/frame.h"

namespace triton_pipeline::detail {

class FramePool {
 public:
  explicit FramePool(const FrameResources& resources) : resources_(resources) {}
  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;

  // Waits for the frames that other threads are still answering.
  void waitForAll() noexcept;

  // After each batch. Now and then it frees the large buffers of idle frames.
  void trimIdle() noexcept;

  bool allReturned() noexcept;
  std::vector<std::shared_ptr<Frame>> all();

  Frame& acquire();
  void recycle(Frame& frame) noexcept;

  // Throws Unavailable past max_deferred_requests.
  void addDeferred();
  void removeDeferred() noexcept { --deferred_; }
  bool anyDeferred() const noexcept { return deferred_ > 0; }

  Frame& owning(const void* outputs);

 private:
  const FrameResources resources_;
  std::atomic<std::size_t> deferred_{0};
  std::size_t batches_ = 0;
  std::mutex mutex_;
  std::condition_variable allReturned_;
  std::vector<std::shared_ptr<Frame>> all_;
  std::vector<Frame*> spare_;  // has room for them all
};

}  // namespace triton_pipeline::detail
