// What a model needs from the process that it runs in: Triton, or the Runner.
#pragma once

#include <triton_pipeline/log.h>
#include <triton_pipeline/model.h>

#include <memory>

#include "core/exchange.h"
#include "services/metric_store.h"

namespace triton_pipeline::detail {

struct CallRequest {
  const std::string& model;
  std::int64_t version;
  const Tensors& inputs;  // the PendingCall keeps them
  const CallOptions& options;
  int outputDevice;
  Exchange* parent;  // null outside a request
};

class Host {
 public:
  virtual bool logs(LogLevel level) const noexcept = 0;
  virtual void log(LogLevel level, const char* line) const noexcept = 0;

  virtual std::unique_ptr<Series> makeSeries(const SeriesSpec& spec) = 0;

  // Either throws, or later tells `call` of both the end and the release.
  virtual void submit(
      const CallRequest& request, const std::shared_ptr<PendingCall>& call) = 0;
  virtual bool modelReady(const std::string& name, std::int64_t version) = 0;
  virtual void setModelLoaded(const std::string& name, bool loaded) = 0;

 protected:
  Host() = default;
  ~Host() = default;
};

}  // namespace triton_pipeline::detail
