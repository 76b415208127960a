// Runs each task a fixed time after it was added, on one thread that starts
// with the first.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace triton_pipeline::detail {

class DelayLine {
 public:
  explicit DelayLine(std::chrono::milliseconds delay) noexcept : delay_(delay)
  {
  }
  DelayLine(const DelayLine&) = delete;
  DelayLine& operator=(const DelayLine&) = delete;

  // Waits for the tasks that are left.
  ~DelayLine()
  {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
    if (thread_.joinable()) {
      thread_.join();
    }
  }

  // Where this throws, the task will not run. The task itself must not throw.
  void add(std::function<void()> task)
  {
    const std::lock_guard lock(mutex_);
    if (!thread_.joinable()) {
      thread_ = std::thread([this] { run(); });
    }
    waiting_.push_back({Clock::now() + delay_, std::move(task)});
    changed_.notify_one();
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Waiting {
    Clock::time_point due;
    std::function<void()> task;
  };

  void run() noexcept
  {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return closed_ || !waiting_.empty(); });
      if (waiting_.empty()) {
        return;
      }
      const Waiting next = std::move(waiting_.front());
      waiting_.pop_front();
      lock.unlock();
      std::this_thread::sleep_until(next.due);
      next.task();
    }
  }

  const std::chrono::milliseconds delay_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Waiting> waiting_;
  bool closed_ = false;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
