// How much of its limit a folder of dumps has used. Others may add to the
// folder or clear it, so it is measured now and then, in the background.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace triton_pipeline::detail {

inline constexpr std::string_view kDumpPrefix = "request-";
inline constexpr std::uint64_t kDiskBlock = 4096;

class DiskBudget {
 public:
  DiskBudget(std::string folder, std::uint64_t limit)
      : folder_(std::move(folder)), limit_(limit)
  {
  }
  DiskBudget(const DiskBudget&) = delete;
  DiskBudget& operator=(const DiskBudget&) = delete;
  ~DiskBudget();

  // Starts measuring if the figure is old, and waits a moment for a small
  // folder.
  void refresh();

  // Safe in a signal handler.
  bool hasRoomFor(std::uint64_t bytes) const noexcept
  {
    return bytes <= limit_ && used_ <= limit_ - bytes;
  }
  void spend(std::uint64_t bytes) noexcept
  {
    used_ += bytes;
    spent_ += bytes;
  }

  std::uint64_t limit() const noexcept { return limit_; }

 private:
  using Clock = std::chrono::steady_clock;

  void measure() noexcept;
  std::uint64_t bytesInDumps() const;

  const std::string folder_;
  const std::uint64_t limit_;
  std::atomic<std::uint64_t> used_{0};
  std::atomic<std::uint64_t> spent_{0};  // since measuring began
  std::atomic<bool> stopping_{false};

  std::mutex mutex_;
  std::condition_variable measured_;
  bool measuring_ = false;
  bool small_ = true;
  Clock::time_point freshUntil_;
  std::thread measurer_;
};

}  // namespace triton_pipeline::detail
