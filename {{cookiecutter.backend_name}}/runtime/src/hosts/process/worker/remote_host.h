// The server's services, as a worker reaches them.
#pragma once

#include <map>

#include "hosts/process/worker/link.h"
#include "ports/host.h"

namespace triton_pipeline::detail {

class RemoteHost final : public Host {
 public:
  explicit RemoteHost(Link& link) : link_(link) {}

  // One bit for each LogLevel that the server writes.
  void setLogLevels(std::uint8_t levels) noexcept { logLevels_ = levels; }

  bool logs(LogLevel level) const noexcept override;
  void log(LogLevel level, const char* line) const noexcept override;
  std::unique_ptr<Series> makeSeries(const SeriesSpec& spec) override;
  void submit(
      const CallRequest& request,
      const std::shared_ptr<CallListener>& call) override;
  bool modelReady(const std::string& name, std::int64_t version) override;
  void setModelLoaded(const std::string& name, bool loaded) override;
  void noteUnblocked(const void* instance) noexcept override;
  void noteReady(bool ready) noexcept override;
  void noteFatal(const char* message) noexcept override { endWorker(message); }

 private:
  struct OpenCall {
    std::shared_ptr<CallListener> listener;
    int outputDevice;
  };

  void receiveEvents();
  void passOn(Reader& event);

  Link& link_;
  std::atomic<std::uint8_t> logLevels_{0};
  std::once_flag receiving_;  // a pipeline that calls nobody gets no thread
  std::mutex mutex_;
  std::uint64_t callsMade_ = 0;
  std::map<std::uint64_t, OpenCall> calls_;
};

}  // namespace triton_pipeline::detail
