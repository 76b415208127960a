// Which request parameters a pipeline reads. Any other that a client sends is
// likely misspelt, and is logged once.
#pragma once

#include <triton_pipeline/parameters.h>

#include <atomic>
#include <mutex>
#include <set>

namespace triton_pipeline::detail {

class RequestKeys {
 public:
  void noteRead(std::string_view key);
  void noteAllRead() noexcept { readsAll_ = true; }

  // After a call: what to log of this parameter, or "".
  std::string warningFor(const Parameter& sent);

 private:
  std::atomic<bool> readsAll_{false};
  std::mutex mutex_;
  std::set<std::string, std::less<>> read_;
  std::set<std::string, std::less<>> reported_;
};

}  // namespace triton_pipeline::detail
