#include "engine/frame_pool.h"

#include <algorithm>

#include "core/text.h"

namespace triton_pipeline::detail {

void FramePool::waitForAll() noexcept
{
  std::unique_lock lock(mutex_);
  allReturned_.wait(lock, [this] { return spare_.size() == all_.size(); });
}

bool FramePool::allReturned() noexcept
{
  const std::lock_guard lock(mutex_);
  return spare_.size() == all_.size();
}

std::vector<std::shared_ptr<Frame>> FramePool::all()
{
  const std::lock_guard lock(mutex_);
  return all_;
}

void FramePool::trimIdle() noexcept
{
  if (++batches_ % Buffer::kPatience != 0) {
    return;
  }
  const std::lock_guard lock(mutex_);
  for (Frame* frame : spare_) {
    frame->trimIfUnused();
  }
}

Frame& FramePool::acquire()
{
  const std::lock_guard lock(mutex_);
  if (spare_.empty()) {
    spare_.reserve(all_.size() + 1);
    all_.push_back(std::make_shared<Frame>(resources_, *this));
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
  if (spare_.size() < kSpareForDeferring + resources_.config.maxBatchSize) {
    spare_.push_back(&frame);
  } else {
    all_.erase(std::find_if(all_.begin(), all_.end(), [&](const auto& each) {
      return each.get() == &frame;
    }));
  }
  allReturned_.notify_one();
}

void FramePool::addDeferred()
{
  const std::size_t limit = resources_.config.settings.maxDeferredRequests;
  if (const std::size_t pending = deferred_++; pending >= limit) {
    --deferred_;
    raise(
        ErrorCode::Unavailable,
        {pending, " deferred requests are pending, and the limit is ", limit,
         "; try again later, or raise the parameter max_deferred_requests"});
  }
}

Frame& FramePool::owning(const void* outputs)
{
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<Frame>& frame : all_) {
    if (frame->members().outputStruct.get() == outputs) {
      return *frame;
    }
  }
  raise({"send() takes the Outputs that runPipeline or runBatch was given"});
}

}  // namespace triton_pipeline::detail
