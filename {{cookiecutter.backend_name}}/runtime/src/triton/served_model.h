// The state that we attach to a Triton model, and to each of its instances.
#pragma once

#include "core/engine.h"
#include "triton/triton_exchange.h"
#include "triton/triton_host.h"

namespace triton_pipeline::detail {

struct ServedModel {
  explicit ServedModel(TRITONBACKEND_Model* handle);

  TRITONBACKEND_MemoryManager* memory;
  TritonHost host;
  Serving serving;
  LoadedModel loaded;
};

class ServedInstance {
 public:
  ServedInstance(TRITONBACKEND_ModelInstance* handle, ServedModel& model);

  void execute(TRITONBACKEND_Request** requests, std::uint32_t count) noexcept;
  void requireReady();

 private:
  ExchangePool pool_;  // outlives the engine, which waits for deferred requests
  Engine engine_;
  std::vector<Exchange*> batch_;
};

}  // namespace triton_pipeline::detail
