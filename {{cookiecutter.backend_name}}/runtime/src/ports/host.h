// What a model needs from the process that it runs in: Triton, or the Runner.
#pragma once

#include <triton_pipeline/log.h>
#include <triton_pipeline/model.h>

#include <functional>
#include <memory>

#include "calls/call_listener.h"
#include "ports/series.h"

namespace triton_pipeline::detail {

struct CallRequest {
  const std::string& model;
  std::int64_t version;
  const Tensors& inputs;  // the listener keeps them
  const CallOptions& options;
  int outputDevice;
  std::function<void*()> spawnTrace;  // the calling request's, or null
  // Stands for the instance that can do nothing else until the answer comes,
  // or until Host::noteUnblocked. Null where none waits.
  const void* blocked;
  const void* parent;  // the calling request's identity(), or null
};

class Host {
 public:
  virtual bool logs(LogLevel level) const noexcept = 0;
  virtual void log(LogLevel level, const char* line) const noexcept = 0;

  virtual std::unique_ptr<Series> makeSeries(const SeriesSpec& spec) = 0;

  // Either throws, or later tells `call` of both the end and the release.
  virtual void submit(
      const CallRequest& request,
      const std::shared_ptr<CallListener>& call) = 0;
  virtual bool modelReady(const std::string& name, std::int64_t version) = 0;
  virtual void setModelLoaded(const std::string& name, bool loaded) = 0;

  // News of an instance, for a host that has a use for it.
  virtual void noteUnblocked(const void* /*instance*/) noexcept {}
  virtual void noteReady(bool /*ready*/) noexcept {}
  virtual void noteFatal(const char* /*message*/) noexcept {}

 protected:
  Host() = default;
  ~Host() = default;
};

}  // namespace triton_pipeline::detail
