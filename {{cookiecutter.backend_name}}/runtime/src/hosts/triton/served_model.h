// The state that we attach to a Triton model, and to each of its instances.
#pragma once

#include "hosts/triton/launcher.h"
#include "hosts/triton/triton_exchange.h"
#include "hosts/triton/triton_host.h"
#include "ports/instance.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

struct ServedModel {
  explicit ServedModel(TRITONBACKEND_Model* model);

  TRITONBACKEND_Model* handle;
  TritonHost host;
  std::unique_ptr<Launcher> launcher;
  LoadedModel loaded;
  const Parameters info;  // the build, and the parameters in force
  std::optional<Recorder> recorder;
  std::atomic<bool> inUseForEver{false};  // by a call that timed out
};

class ServedInstance {
 public:
  ServedInstance(TRITONBACKEND_ModelInstance* handle, ServedModel& model);

  ServedInstance(const ServedInstance&) = delete;
  ServedInstance& operator=(const ServedInstance&) = delete;
  ~ServedInstance();

  // Deletes it, unless a call that timed out is still running.
  void finalize() noexcept;

  void execute(TRITONBACKEND_Request** requests, std::uint32_t count) noexcept;
  void requireReady() const { instance_->requireReady(); }

 private:
  void rejectUnpooled(
      TRITONBACKEND_Request* request, const std::exception_ptr& error) noexcept;

  ServedModel& model_;
  ExchangePool pool_;  // outlives the instance, which waits for its requests
  std::unique_ptr<Instance> instance_;
  std::vector<Exchange*> batch_;
};

}  // namespace triton_pipeline::detail
