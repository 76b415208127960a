// Does for one worker what it asks of the server: the log, metrics and calls.
#pragma once

#include <map>

#include "hosts/process/proxy/open_requests.h"

namespace triton_pipeline::detail {

class ForwardedCall;

class WorkerServices {
 public:
  WorkerServices(LoadedModel& model, Child& child, OpenRequests& requests)
      : model_(model), child_(child), requests_(requests)
  {
  }

  // Throws Garbled for a message that is not for these.
  void handle(Reader& message, Writer& reply);

  // Once the worker has gone.
  void cancelCalls() noexcept;

  bool ready() const noexcept { return ready_; }

 private:
  std::uint64_t makeSeries(Reader& message);
  Series& series(Reader& message);
  void submit(Reader& message);
  void cancel(std::uint64_t id);

  LoadedModel& model_;
  Child& child_;
  OpenRequests& requests_;
  std::atomic<bool> ready_{true};

  std::mutex mutex_;
  std::vector<Series*> series_;
  std::map<std::uint64_t, std::weak_ptr<ForwardedCall>> calls_;
  std::size_t sweepAt_ = 0;
};

}  // namespace triton_pipeline::detail
