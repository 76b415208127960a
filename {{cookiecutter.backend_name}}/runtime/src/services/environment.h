// What one instance offers its pipeline: all that stands behind tp::Context.
#pragma once

#include "core/task_timer.h"
#include "device/device.h"
#include "services/current_request.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

class Environment {
 public:
  Environment(LoadedModel& ofModel, std::string instanceName, int gpu)
      : model(ofModel), name(std::move(instanceName)), device(gpu)
  {
  }

  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  // A call that ends late may still hold the timer, but must not own its
  // thread.
  ~Environment() { callTimer->stop(); }

  // Holds a shared object for as long as the instance lives.
  void keep(const SharedStore::Object& object);

  LoadedModel& model;
  const std::string name;
  const Device device;
  CurrentRequest current;
  // Keeps the timeouts of calls to other models, and passes cancellation on.
  const std::shared_ptr<TaskTimer> callTimer = std::make_shared<TaskTimer>();
  std::atomic<bool> blockedByCall{false};  // at some time in the running call

 private:
  std::mutex mutex_;
  std::vector<SharedStore::Object> kept_;
};

}  // namespace triton_pipeline::detail
