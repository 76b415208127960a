#include "core/task_timer.h"

namespace triton_pipeline::detail {

TaskTimer::Ticket TaskTimer::addAt(
    Clock::time_point due, Task task, Clock::duration delay)
{
  const std::lock_guard lock(mutex_);
  if (!stopped_ && !thread_.joinable()) {
    thread_ = std::thread([this] { run(); });
  }
  const Ticket ticket{due, ++added_};
  const auto added =
      tasks_.emplace(ticket, Entry{delay, std::move(task)}).first;
  if (added == tasks_.begin()) {
    changed_.notify_all();
  }
  return ticket;
}

void TaskTimer::cancel(const Ticket& ticket) noexcept
{
  const std::lock_guard lock(mutex_);
  tasks_.erase(ticket);
}

void TaskTimer::drain() noexcept
{
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return tasks_.empty() && !running_; });
}

void TaskTimer::stop() noexcept
{
  std::unique_lock lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
  lock.unlock();
  if (thread_.joinable()) {
    thread_.join();
  }
}

void TaskTimer::run() noexcept
{
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    if (tasks_.empty()) {
      changed_.wait(lock);
    } else if (
        const auto due = tasks_.begin()->first.first; due > Clock::now()) {
      changed_.wait_until(lock, due);
    } else {
      auto next = tasks_.extract(tasks_.begin());
      running_ = true;
      lock.unlock();
      const bool again = next.mapped().task();
      if (!again) {
        next = {};  // what it holds may add a task as it goes
      }
      lock.lock();
      running_ = false;
      if (again) {
        next.key().first = Clock::now() + next.mapped().delay;
        tasks_.insert(std::move(next));
      }
      changed_.notify_all();
    }
  }
}

}  // namespace triton_pipeline::detail
