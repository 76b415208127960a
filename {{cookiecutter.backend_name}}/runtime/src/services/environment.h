// What one instance offers its pipeline: all that stands behind tp::Context.
#pragma once

#include <algorithm>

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

  // Holds a shared object for as long as the instance lives.
  void keep(const SharedStore::Object& object)
  {
    const std::lock_guard lock(mutex_);
    if (std::find(kept_.begin(), kept_.end(), object) == kept_.end()) {
      kept_.push_back(object);
    }
  }

  LoadedModel& model;
  const std::string name;
  const Device device;
  CurrentRequest current;
  std::atomic<bool> blockedByCall{false};  // at some time in the running call

 private:
  std::mutex mutex_;
  std::vector<SharedStore::Object> kept_;
};

}  // namespace triton_pipeline::detail
