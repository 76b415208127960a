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

  // Frees the large buffers of frames that were not used since the last call.
  void trimIdle() noexcept;

  bool allReturned() noexcept;
  std::vector<std::shared_ptr<Frame>> all();

  // Where no request outlasts its call, one is free between calls, and no other
  // thread can take it.
  Frame& spare() const noexcept { return *spare_.back(); }

  Frame& acquire();
  void recycle(Frame& frame) noexcept;

  Frame& owning(const void* outputs);

 private:
  const FrameResources resources_;
  std::mutex mutex_;
  std::condition_variable allReturned_;
  std::vector<std::shared_ptr<Frame>> all_;
  std::vector<Frame*> spare_;  // has room for them all
};

}  // namespace triton_pipeline::detail
