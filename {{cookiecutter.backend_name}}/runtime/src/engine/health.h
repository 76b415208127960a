// Whether an instance is beyond repair, and why.
#pragma once

#include <atomic>
#include <exception>
#include <mutex>

#include "services/loaded_model.h"

namespace triton_pipeline::detail {

[[noreturn]] void exitOnFatal(const LoadedModel& model) noexcept;

class Health {
 public:
  Health(const LoadedModel& model, const std::string& instance)
      : model_(model), instance_(instance)
  {
  }

  bool dead() const noexcept { return dead_; }

  // Takes the instance out of service if the error is fatal.
  void inspect(const std::exception_ptr& error) noexcept;

  // Throws Unavailable once it is dead.
  void require() const;

  // Once the clients have their errors.
  void exitIfAsked() const noexcept;

 private:
  const LoadedModel& model_;
  const std::string& instance_;
  std::mutex mutex_;
  std::atomic<bool> dead_{false};
  std::exception_ptr cause_;  // fixed once dead
};

}  // namespace triton_pipeline::detail
