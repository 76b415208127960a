#include "services/call_watcher.h"

#include "services/pending_call.h"
#include "services/request_group.h"

namespace triton_pipeline::detail {

CallWatcher::CallWatcher() : thread_([this] { run(); }) {}

void CallWatcher::checkAt(
    Clock::time_point time, const std::shared_ptr<PendingCall>& call)
{
  const Lock lock(mutex_);
  due_[{time, call.get()}] = call;
  if (time < wakesAt_) {
    changed_.notify_one();
  }
}

void CallWatcher::forget(
    Clock::time_point time, const PendingCall& call) noexcept
{
  const Lock lock(mutex_);
  due_.erase({time, &call});
}

void CallWatcher::watch(const std::weak_ptr<RequestGroup>& requests)
{
  const Lock lock(mutex_);
  if (watched_.empty()) {
    changed_.notify_one();
  }
  watched_[requests] = true;
}

void CallWatcher::stop() noexcept
{
  Lock lock(mutex_);
  stopped_ = true;
  changed_.notify_one();
  lock.unlock();
  if (thread_.joinable()) {
    thread_.join();
  }
}

void CallWatcher::run() noexcept
{
  constexpr std::chrono::milliseconds kPollInterval(10);
  constexpr Clock::time_point kNever = Clock::time_point::max();
  Clock::time_point nextPoll = kNever;
  Lock lock(mutex_);
  while (!stopped_) {
    const Clock::time_point now = Clock::now();
    nextPoll =
        watched_.empty() ? kNever : std::min(nextPoll, now + kPollInterval);
    const Clock::time_point nextCheck =
        due_.empty() ? kNever : due_.begin()->first.first;
    if (nextCheck <= now) {
      std::shared_ptr<PendingCall> call =
          due_.extract(due_.begin()).mapped().lock();
      lock.unlock();
      if (call) {
        std::exchange(call, nullptr)->check();
      }
      lock.lock();
    } else if (nextPoll <= now) {
      poll(lock);
      nextPoll = kNever;
    } else {
      wakesAt_ = std::min({nextPoll, nextCheck, now + std::chrono::hours(24)});
      changed_.wait_until(lock, wakesAt_);
    }
  }
}

// Only this thread erases, so the iterator outlasts the unlocking.
void CallWatcher::poll(Lock& lock) noexcept
{
  for (auto each = watched_.begin(); each != watched_.end();) {
    const bool wasBusy = std::exchange(each->second, false);
    std::shared_ptr<RequestGroup> requests = each->first.lock();
    lock.unlock();
    const bool waits =
        requests && std::exchange(requests, nullptr)->pollCalls();
    lock.lock();
    each = waits || wasBusy || each->second ? std::next(each)
                                            : watched_.erase(each);
  }
}

}  // namespace triton_pipeline::detail
