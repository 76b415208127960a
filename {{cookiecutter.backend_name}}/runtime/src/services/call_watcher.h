// One thread for all of an instance's calls to other models. It keeps their
// timeouts, and passes on the cancellation of the requests that made them, of
// which Triton tells only when asked.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace triton_pipeline::detail {

class PendingCall;
class RequestGroup;

class CallWatcher {
 public:
  using Clock = std::chrono::steady_clock;

  CallWatcher();
  CallWatcher(const CallWatcher&) = delete;
  CallWatcher& operator=(const CallWatcher&) = delete;
  ~CallWatcher() { stop(); }

  // Calls check() on it then, unless it is forgotten first.
  void checkAt(
      Clock::time_point time, const std::shared_ptr<PendingCall>& call);
  void forget(Clock::time_point time, const PendingCall& call) noexcept;

  // For as long as it has calls in flight.
  void watch(const std::weak_ptr<RequestGroup>& requests);

  void stop() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void run() noexcept;
  void poll(Lock& lock) noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<
      std::pair<Clock::time_point, const PendingCall*>,
      std::weak_ptr<PendingCall>>
      due_;
  // True where it has made a call since it was last polled.
  std::map<std::weak_ptr<RequestGroup>, bool, std::owner_less<>> watched_;
  Clock::time_point wakesAt_ = Clock::time_point::max();
  bool stopped_ = false;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
