// The server's services. calls.cc and metrics.cc hold the longer ones.
#pragma once

#include "hosts/triton/bridge.h"
#include "ports/host.h"

namespace triton_pipeline::detail {

class TritonHost final : public Host {
 public:
  explicit TritonHost(TRITONSERVER_Server* server) : server_(server) {}

  bool logs(LogLevel level) const noexcept override
  {
    return TRITONSERVER_LogIsEnabled(static_cast<TRITONSERVER_LogLevel>(level));
  }

  void log(LogLevel level, const char* line) const noexcept override
  {
    succeeded(TRITONSERVER_LogMessage(
        static_cast<TRITONSERVER_LogLevel>(level), "pipeline", 0, line));
  }

  std::unique_ptr<Series> makeSeries(const SeriesSpec& spec) override;

  void submit(
      const CallRequest& request,
      const std::shared_ptr<CallListener>& call) override;

  void noteUnblocked(const void* instance) noexcept override;

  bool modelReady(const std::string& name, std::int64_t version) override
  {
    bool ready = false;
    return succeeded(TRITONSERVER_ServerModelIsReady(
               server_, name.c_str(), version, &ready)) &&
           ready;
  }

  void setModelLoaded(const std::string& name, bool loaded) override
  {
    check(
        loaded ? TRITONSERVER_ServerLoadModel(server_, name.c_str())
               : TRITONSERVER_ServerUnloadModel(server_, name.c_str()));
  }

 private:
  TRITONSERVER_Server* server_;
};

}  // namespace triton_pipeline::detail
