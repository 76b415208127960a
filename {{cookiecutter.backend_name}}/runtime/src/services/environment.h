// What one instance offers its pipeline: all that stands behind tp::Context.
#pragma once

#include "device/device.h"
#include "services/current_request.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

class CallWatcher;

class Environment {
 public:
  Environment(LoadedModel& ofModel, std::string instanceName, int gpu)
      : model(ofModel), name(std::move(instanceName)), device(gpu)
  {
  }

  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment();

  // Made for the first call to another model.
  const std::shared_ptr<CallWatcher>& watcher();

  // Holds a shared object for as long as the instance lives.
  void keep(const SharedStore::Object& object);

  LoadedModel& model;
  const std::string name;
  const Device device;
  CurrentRequest current;
  std::atomic<bool> blockedByCall{false};  // at some time in the running call

 private:
  std::mutex mutex_;
  std::vector<SharedStore::Object> kept_;
  std::shared_ptr<CallWatcher> watcher_;
};

}  // namespace triton_pipeline::detail
