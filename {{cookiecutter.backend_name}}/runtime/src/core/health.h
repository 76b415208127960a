// Whether an instance is beyond repair, and why.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "core/failure.h"
#include "core/text.h"

namespace triton_pipeline::detail {

class Health {
 public:
  bool dead() const noexcept { return dead_; }

  // True for the first fatal error, which it keeps.
  bool killedBy(const std::exception_ptr& error) noexcept
  {
    if (!error || !Failure(error).fatal()) {
      return false;
    }
    const std::lock_guard lock(mutex_);
    if (dead_) {
      return false;
    }
    cause_ = error;
    dead_ = true;
    return true;
  }

  void require() const
  {
    if (dead_) {
      raise(
          ErrorCode::Unavailable,
          {"this instance is out of service after a fatal error: ",
           Failure(cause_).message()});
    }
  }

 private:
  std::mutex mutex_;
  std::atomic<bool> dead_{false};
  std::exception_ptr cause_;  // fixed once dead
};

}  // namespace triton_pipeline::detail
