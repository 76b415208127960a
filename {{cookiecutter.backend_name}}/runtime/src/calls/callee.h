// How a tp::Model reaches its model: inside the server, or through a client.
#pragma once

#include "calls/pending_call.h"

namespace triton_pipeline::detail {

class Callee {
 public:
  virtual ~Callee() = default;

  // Errors come out of the call.
  virtual std::shared_ptr<PendingCall> start(
      Tensors inputs, const CallOptions& options, bool oneResponse) const = 0;
  virtual bool ready() const = 0;
  virtual void setLoaded(bool loaded) const = 0;
};

}  // namespace triton_pipeline::detail
