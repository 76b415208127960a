// Decides where each call of one model goes, and what becomes of it when a
// server fails. It runs on the event loop.
#pragma once

#include <deque>
#include <list>

#include "client/grpc/route.h"

namespace triton_pipeline::detail {

struct RemoteCall : ClientCall {
  grpc::ByteBuffer bytes;
  Route::Clock::time_point arrivedAt;
  std::size_t sends = 0;
  bool hasResponded = false;
  std::function<void()> cancelRpc;  // set while it is in flight
};

class Dispatcher {
 public:
  using Call = std::shared_ptr<RemoteCall>;

  Dispatcher(
      EventLoop& loop, std::list<Connection>& connections, const ModelId& model,
      const ClientOptions& options, Transport* fallback);

  void add(const Call& call);

  // Nobody waits for its answer any more.
  void giveUp(const Call& call);

 private:
  // Steps go one at a time, to where the first went.
  struct OpenSequence {
    std::deque<Call> steps;  // the first is under way
    Route* route = nullptr;
    bool onFallback = false;
    bool lostAStep = false;
  };

  void startStep(OpenSequence& sequence);
  void dispatch();
  bool place(const Call& call);
  bool placeWithNoServer(const Call& call);
  void send(const Call& call, Route& route);
  void onEnd(const Call& call, Route& route, const grpc::Status& status);
  void useFallback(const Call& call, const std::string& why);
  void lose(const Call& call, const std::exception_ptr& error);
  void retire(const Call& call);

  EventLoop& loop_;
  const ClientOptions& options_;
  Transport* const fallback_;
  std::list<Route> routes_;  // the one used last is last

  std::deque<Call> waiting_;
  std::map<SequenceId, OpenSequence> sequences_;
  Route::Clock::time_point lastUp_;
  bool willDispatch_ = false;
  bool toldOfFallback_ = false;
};

}  // namespace triton_pipeline::detail
