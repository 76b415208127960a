#include "client/grpc/event_loop.h"

namespace triton_pipeline::detail {

void EventLoop::post(Task task)
{
  const std::lock_guard lock(mutex_);
  if (closed_) {
    return;
  }
  tasks_.push_back(std::move(task));
  if (tasks_.size() == 1) {
    alarm_.Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), this);
  }
}

void EventLoop::postAfter(TaskTimer::Clock::duration delay, Task task)
{
  timer_.add(delay, [this, task = std::move(task)] {
    post(task);
    return false;
  });
}

void EventLoop::close(Task last)
{
  timer_.stop();
  post([this, last = std::move(last)] {
    last();
    const std::lock_guard lock(mutex_);
    closed_ = true;
  });
  thread_.join();
}

void* EventLoop::tag(Completion completion)
{
  ++tags_;
  return new Completion(std::move(completion));
}

void EventLoop::run() noexcept
{
  void* tag = nullptr;
  bool ok = false;
  // Only this thread writes closed_, and once it is set, only this one tasks_.
  while (!(closed_ && tasks_.empty() && tags_ == 0) && queue_.Next(&tag, &ok)) {
    if (tag == this) {
      std::unique_lock lock(mutex_);
      const std::vector<Task> tasks = std::exchange(tasks_, {});
      lock.unlock();
      for (const Task& task : tasks) {
        task();
      }
    } else {
      const std::unique_ptr<Completion> completion(
          static_cast<Completion*>(tag));
      --tags_;
      (*completion)(ok);
    }
  }
  queue_.Shutdown();
  while (queue_.Next(&tag, &ok)) {
  }
}

}  // namespace triton_pipeline::detail
