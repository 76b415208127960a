// The state that we attach to a Triton model, and to each of its instances.
#pragma once

#include "hosts/triton/triton_exchange.h"
#include "hosts/triton/triton_host.h"
#include "ports/instance.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

struct ServedModel {
  explicit ServedModel(TRITONBACKEND_Model* model);

  TRITONBACKEND_Model* handle;
  TritonHost host;
  LoadedModel loaded;
};

class ServedInstance {
 public:
  ServedInstance(TRITONBACKEND_ModelInstance* handle, ServedModel& model);

  void execute(TRITONBACKEND_Request** requests, std::uint32_t count) noexcept;
  void requireReady() const { instance_->requireReady(); }

 private:
  ExchangePool pool_;  // outlives the instance, which waits for its requests
  std::unique_ptr<Instance> instance_;
  std::vector<Exchange*> batch_;
};

}  // namespace triton_pipeline::detail
