// What carries a client's calls: gRPC, or the pipeline in this process.
#pragma once

#include <triton_pipeline/client.h>

#include "calls/pending_call.h"

namespace triton_pipeline::detail {

struct ModelId {
  std::string name;
  std::int64_t version = -1;  // -1: the server chooses

  bool operator<(const ModelId& other) const noexcept
  {
    return name != other.name ? name < other.name : version < other.version;
  }
};

struct ClientCall {
  ModelId model;
  std::shared_ptr<const ExpectedTensors> expected;  // null for an untyped call
  CallOptions options;
  bool streams = false;
  std::shared_ptr<PendingCall> pending;  // it owns the inputs

  void fail(const std::exception_ptr& error) const noexcept
  {
    pending->fail(error);
    pending->ended();
  }
};

// Its methods are called from any thread. It is destroyed once every call has
// ended or been given up.
class Transport {
 public:
  virtual ~Transport() = default;

  // Either throws, or ends the call later.
  virtual void submit(ClientCall call) = 0;
  virtual bool ready(const ModelId& model) = 0;
  virtual void setLoaded(const std::string& model, bool loaded) = 0;
};

}  // namespace triton_pipeline::detail
