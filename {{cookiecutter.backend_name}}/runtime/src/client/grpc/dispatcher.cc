#include "client/grpc/dispatcher.h"

#include <cstdio>

#include "client/grpc/messages.h"
#include "core/failure.h"

namespace triton_pipeline::detail {
namespace {

// Whether another server, or this one later, might answer.
bool isOutage(const Error& error)
{
  const std::string_view unloaded = "Request for unknown model";
  return error.code() == ErrorCode::Unavailable ||
         (error.code() == ErrorCode::NotFound &&
          std::string_view(error.what()).substr(0, unloaded.size()) ==
              unloaded);
}

}  // namespace

Dispatcher::Dispatcher(
    EventLoop& loop, std::list<Connection>& connections, const ModelId& model,
    const ClientOptions& options, Transport* fallback)
    : loop_(loop), options_(options), fallback_(fallback)
{
  for (Connection& connection : connections) {
    routes_.emplace_back(connection, model, [this] { dispatch(); });
  }
}

void Dispatcher::add(const Call& call)
{
  if (const SequenceId& id = call->options.sequenceId) {
    OpenSequence& sequence = sequences_[id];
    sequence.steps.push_back(call);
    if (sequence.steps.size() == 1) {
      startStep(sequence);
    }
  } else {
    waiting_.push_back(call);
    dispatch();
  }
}

// A stream might never end, so it is always cancelled.
void Dispatcher::giveUp(const Call& call)
{
  if (call->cancelRpc) {
    if (call->streams || options_.cancelOnServer) {
      call->cancelRpc();
    }
  } else if (
      const auto at = std::find(waiting_.begin(), waiting_.end(), call);
      at != waiting_.end()) {
    waiting_.erase(at);
    lose(call, nullptr);
  }
}

// A later step ignores maxInFlight. Otherwise, first steps that wait in the
// server for a free slot could keep the open sequences from ending.
void Dispatcher::startStep(OpenSequence& sequence)
{
  const Call call = sequence.steps.front();
  if (call->options.sequenceStart) {
    sequence = {std::move(sequence.steps)};
  }
  if (sequence.lostAStep) {
    lose(
        call, std::make_exception_ptr(Error(
                  ErrorCode::Unavailable,
                  "an earlier step of this sequence was lost; start the "
                  "sequence again")));
  } else if (sequence.onFallback) {
    useFallback(call, "");
  } else if (sequence.route != nullptr) {
    send(call, *sequence.route);
  } else {
    waiting_.push_back(call);
    dispatch();
  }
}

void Dispatcher::dispatch()
{
  if (waiting_.empty()) {
    return;
  }
  for (Route& route : routes_) {
    route.checkIfDue();
  }
  while (!waiting_.empty() && place(waiting_.front())) {
    waiting_.pop_front();
  }
  const auto hasOutage = [](const Route& route) {
    return route.outage().has_value();
  };
  if (!waiting_.empty() && !willDispatch_ &&
      std::any_of(routes_.begin(), routes_.end(), hasOutage)) {
    willDispatch_ = true;
    loop_.postAfter(std::chrono::milliseconds(20), [this] {
      willDispatch_ = false;
      dispatch();
    });
  }
}

// False where the call must go on waiting.
bool Dispatcher::place(const Call& call)
{
  auto best = routes_.end();
  bool mayHaveRoom = false;
  for (auto route = routes_.begin(); route != routes_.end(); ++route) {
    mayHaveRoom = mayHaveRoom || !route->outage();
    if (route->isUp() && route->inFlight < options_.maxInFlight &&
        (best == routes_.end() ||
         route->connection().inFlight() < best->connection().inFlight())) {
      best = route;
    }
  }
  if (best == routes_.end()) {
    return !mayHaveRoom && placeWithNoServer(call);
  }
  routes_.splice(routes_.end(), routes_, best);
  const auto check = [&] { best->requireTensors(*call->expected); };
  if (const auto mismatch = call->expected ? attempt(check) : nullptr) {
    lose(call, mismatch);
  } else {
    toldOfFallback_ = false;
    send(call, *best);
  }
  return true;
}

bool Dispatcher::placeWithNoServer(const Call& call)
{
  std::string reasons;
  ErrorCode code = ErrorCode::Unavailable;
  bool allRefuse = true;
  bool allAreOutages = true;
  for (const Route& route : routes_) {
    if (const auto& outage = route.outage()) {
      if (reasons.find(outage->error.what()) == std::string::npos) {
        reasons += concat({reasons.empty() ? "" : "; ", outage->error.what()});
      }
      code = outage->error.code();
      // A refusal from before the call may have been mended since.
      allRefuse = allRefuse && code != ErrorCode::Unavailable &&
                  outage->seenAt >= call->arrivedAt;
      allAreOutages = allAreOutages && isOutage(outage->error);
    }
  }
  const auto waited = Route::Clock::now() - std::max(call->arrivedAt, lastUp_);
  if (fallback_ != nullptr && allAreOutages) {
    useFallback(call, reasons);
  } else if (
      allRefuse || std::chrono::duration_cast<std::chrono::microseconds>(
                       waited) >= options_.waitForServer) {
    lose(
        call, std::make_exception_ptr(
                  Error(allRefuse ? code : ErrorCode::Unavailable, reasons)));
  } else {
    return false;
  }
  return true;
}

void Dispatcher::send(const Call& call, Route& route)
{
  if (const SequenceId& id = call->options.sequenceId) {
    sequences_[id].route = &route;
  }
  const auto deliver = [call](grpc::ByteBuffer& bytes) {
    call->hasResponded = true;
    if (const auto error = attempt([&] {
          call->pending->deliver(
              call->streams ? decodeStreamedResponse(bytes)
                            : decodeResponse(bytes));
        })) {
      call->pending->fail(error);
    }
  };
  const auto end = [this, call, &route](const grpc::Status& status) {
    onEnd(call, route, status);
  };
  ++call->sends;
  ++route.inFlight;
  call->cancelRpc = route.connection().start(
      {call->streams ? "ModelStreamInfer" : "ModelInfer", call->bytes, deliver,
       end, call->streams, false});
}

void Dispatcher::onEnd(
    const Call& call, Route& route, const grpc::Status& status)
{
  --route.inFlight;
  call->cancelRpc = nullptr;
  const bool wanted = call->pending->inFlight();
  if (status.ok()) {
    route.noteAnswer();
    call->pending->ended();
    retire(call);
  } else if (
      const Error error = errorOf(status, route.connection().server());
      !isOutage(error)) {
    call->fail(std::make_exception_ptr(error));
    retire(call);
  } else {
    if (wanted || status.error_code() != grpc::StatusCode::CANCELLED) {
      lastUp_ = route.isUp() ? Route::Clock::now() : lastUp_;
      route.noteOutage(error);
    }
    const bool mayRunAgain =
        wanted && !call->hasResponded && !call->options.sequenceId;
    if (mayRunAgain && call->sends < options_.attempts) {
      waiting_.push_front(call);
    } else if (mayRunAgain && fallback_ != nullptr) {
      useFallback(call, error.what());
    } else {
      lose(call, std::make_exception_ptr(error));
    }
  }
  dispatch();
}

void Dispatcher::useFallback(const Call& call, const std::string& why)
{
  if (!why.empty() && !std::exchange(toldOfFallback_, true)) {
    std::fprintf(
        stderr, "tp::Client: model \"%s\" runs on the fallback: %s\n",
        call->model.name.c_str(), why.c_str());
  }
  if (const SequenceId& id = call->options.sequenceId) {
    sequences_[id].onFallback = true;
  }
  if (const auto error = attempt([&] { fallback_->submit(*call); })) {
    lose(call, error);
  } else {
    retire(call);
  }
}

// For a call that may not have reached its model. One that was given up has its
// error already.
void Dispatcher::lose(const Call& call, const std::exception_ptr& error)
{
  if (const SequenceId& id = call->options.sequenceId) {
    sequences_[id].lostAStep = true;
  }
  if (error) {
    call->fail(error);
  }
  retire(call);
}

// The next step starts from the loop, since our callers are using `waiting_`.
void Dispatcher::retire(const Call& call)
{
  if (!call->options.sequenceId) {
    return;
  }
  loop_.post([this, call] {
    const auto found = sequences_.find(call->options.sequenceId);
    OpenSequence& sequence = found->second;
    sequence.steps.pop_front();
    if (!sequence.steps.empty()) {
      startStep(sequence);
    } else if (call->options.sequenceEnd) {
      sequences_.erase(found);
    }
  });
}

}  // namespace triton_pipeline::detail
