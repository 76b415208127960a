#include "core/frame_pool.h"

#include <algorithm>

#include "core/engine.h"
#include "core/text.h"

namespace triton_pipeline::detail {

void FramePool::waitForAll()
{
  std::unique_lock lock(mutex_);
  allReturned_.wait(lock, [this] { return spare_.size() == all_.size(); });
}

void FramePool::trimIdle() noexcept
{
  const std::lock_guard lock(mutex_);
  for (Frame* frame : spare_) {
    frame->trimIfIdle();
  }
}

Frame& FramePool::acquire()
{
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) {
    spare_.reserve(all_.size() + 1);
    all_.push_back(std::make_unique<Frame>(engine_));
    return *all_.back();
  }
  Frame* frame = spare_.back();
  spare_.pop_back();
  return *frame;
}

void FramePool::recycle(Frame& frame) noexcept
{
  constexpr std::size_t kSpareForDeferring = 16;
  const std::lock_guard lock(mutex_);
  if (spare_.size() <
      kSpareForDeferring + engine_.model().setup().maxBatchSize) {
    spare_.push_back(&frame);
  } else {
    all_.erase(std::find_if(all_.begin(), all_.end(), [&](const auto& each) {
      return each.get() == &frame;
    }));
  }
  allReturned_.notify_one();
}

Frame& FramePool::owning(const void* outputs)
{
  const std::lock_guard lock(mutex_);
  for (const std::unique_ptr<Frame>& frame : all_) {
    if (frame->members().outputStruct.get() == outputs) {
      return *frame;
    }
  }
  raise({"send() takes the Outputs that runPipeline or runBatch was given"});
}

void FramePool::countDeferred()
{
  const std::lock_guard lock(mutex_);
  const std::size_t limit = engine_.settings().maxDeferredRequests;
  if (deferred_ >= limit) {
    raise(
        ErrorCode::Unavailable,
        {deferred_, " deferred requests are pending, and the limit is ", limit,
         "; try again later, or raise the parameter max_deferred_requests"});
  }
  ++deferred_;
}

void FramePool::forgetDeferred() noexcept
{
  const std::lock_guard lock(mutex_);
  --deferred_;
}

}  // namespace triton_pipeline::detail
