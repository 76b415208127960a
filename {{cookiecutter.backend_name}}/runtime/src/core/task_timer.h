// Runs tasks after a delay, on one thread that starts with the first.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace triton_pipeline::detail {

class TaskTimer {
 public:
  using Clock = std::chrono::steady_clock;
  using Ticket = std::pair<Clock::time_point, std::uint64_t>;
  // True to run again after the same delay. It must not throw.
  using Task = std::function<bool()>;

  TaskTimer() = default;
  TaskTimer(const TaskTimer&) = delete;
  TaskTimer& operator=(const TaskTimer&) = delete;
  ~TaskTimer() { stop(); }

  Ticket add(Clock::duration delay, Task task)
  {
    return addAt(Clock::now() + delay, std::move(task), delay);
  }

  // Tasks for the same time run in the order in which they were added.
  Ticket addAt(Clock::time_point due, Task task, Clock::duration delay = {});

  // Does nothing where the task has begun its first run.
  void cancel(const Ticket& ticket) noexcept;

  // Waits until no task is left.
  void drain() noexcept;

  // Waits for the running task, and runs no other.
  void stop() noexcept;

 private:
  struct Entry {
    Clock::duration delay;
    Task task;
  };

  void run() noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Ticket, Entry> tasks_;
  std::uint64_t added_ = 0;
  bool running_ = false;
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
