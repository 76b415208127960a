// One model on one connection: whether it takes requests, and with which
// tensors. It runs on the event loop.
#pragma once

#include "client/grpc/connection.h"
#include "client/transport.h"

namespace triton_pipeline::detail {

class Route {
 public:
  using Clock = std::chrono::steady_clock;

  // Why it does not take requests.
  struct Outage {
    Error error;
    Clock::time_point seenAt;
  };

  Route(Connection& connection, ModelId model, std::function<void()> onChecked)
      : connection_(connection),
        model_(std::move(model)),
        onChecked_(std::move(onChecked))
  {
  }

  Connection& connection() const noexcept { return connection_; }
  bool isUp() const noexcept { return tensors_.has_value(); }

  // Empty while it is up, and until the first check has ended.
  const std::optional<Outage>& outage() const noexcept { return outage_; }

  // Asks the server, unless the route is up or must still back off.
  void checkIfDue();

  void noteAnswer() noexcept { failures_ = 0; }
  void noteOutage(const Error& error);

  // Of a route that is up. Throws with the first tensor that differs.
  void requireTensors(const ExpectedTensors& expected) const;

  std::size_t inFlight = 0;

 private:
  void askForMetadata();
  void endCheck(const std::optional<Error>& error);

  Connection& connection_;
  const ModelId model_;
  const std::function<void()> onChecked_;

  std::optional<ExpectedTensors> tensors_;
  std::optional<Outage> outage_;
  bool checking_ = false;
  unsigned failures_ = 0;
  Clock::time_point checkAt_;
};

}  // namespace triton_pipeline::detail
