// tp::Request and tp::Sequence.
#include <triton_pipeline/request.h>

#include "core/text.h"
#include "services/environment.h"
#include "services/model_calls.h"
#include "services/sequences.h"

namespace triton_pipeline {

using detail::LockedRequest;

namespace {

bool asksOfJoined(detail::RequestGroup& group, const char* getter) noexcept
{
  return group.requireOwnCall(
      {"the pipeline reads request().", getter, "(), which is one client's"});
}

}  // namespace

std::string Request::id() const
{
  const LockedRequest group(request_);
  return asksOfJoined(*group, "id") ? "" : std::string(group->first().id());
}

std::chrono::microseconds Request::timeout() const
{
  const LockedRequest group(request_);
  return asksOfJoined(*group, "timeout") ? std::chrono::microseconds(0)
                                         : group->first().timeout();
}

std::string Request::traceContext() const
{
  const LockedRequest group(request_);
  return asksOfJoined(*group, "traceContext") ? ""
                                              : group->first().traceContext();
}

bool Request::cancelled() const
{
  const LockedRequest group(request_);
  return !group || group->cancelled();
}

const Parameters& Request::parameters() const
{
  const LockedRequest group(request_);
  group->environment().model.requestKeys().noteAllRead();
  return group->parameters();
}

Sequence Request::sequence() const
{
  if (!LockedRequest(request_)->first().sequence.id) {
    detail::raise(
        {"this request is in no sequence; add sequence_batching {} to "
         "config.pbtxt, or in a test set CallOptions::sequenceId"});
  }
  return Sequence(request_);
}

void Request::reschedule() const
{
  const LockedRequest group(request_);
  if (!group->first().iterative) {
    detail::raise(
        {"reschedule() needs sequence_batching { iterative_sequence: true } in "
         "config.pbtxt"});
  }
  group->first().rescheduled = true;
}

detail::Stacking detail::stackingOf(const Request& request)
{
  const LockedRequest group(request.request_);
  const LoadedModel& model = group->environment().model;
  if (!model.joins() || !isRepeatable(&group->first())) {
    return Stacking::Never;
  }
  return model.config().ragged ? Stacking::Padded : Stacking::Alike;
}

void detail::stopStacking(const Request& request, const std::string& output)
{
  LockedRequest(request.request_)
      ->environment()
      .model.stopJoining(
          {"output \"", output,
           "\" has an open dim that is no input's, so it cannot be cut back "
           "after padding; if that dim is constant, fix it in config.pbtxt"});
}

Model Request::model(std::string_view name, std::int64_t version) const
{
  return detail::modelInServer(
      LockedRequest(request_)->environment(), request_, name, version);
}

void Request::addResponseParameter(Parameter parameter) const
{
  LockedRequest(request_)->addResponseParameter(std::move(parameter));
}

const Parameter* Request::findParameter(std::string_view key) const
{
  const LockedRequest group(request_);
  group->environment().model.requestKeys().noteRead(key);
  return detail::findIn(group->parameters(), key);
}

void Request::missingParameter(std::string_view key)
{
  detail::refuse({"the request needs the parameter \"", key, "\""});
}

const SequenceId& Sequence::id() const
{
  return LockedRequest(request_)->sequenceId();
}

bool Sequence::start() const
{
  return LockedRequest(request_)->first().sequence.start;
}

bool Sequence::end() const
{
  return LockedRequest(request_)->first().sequence.end;
}

void* Sequence::stateOf(const void* type, std::shared_ptr<void> (*make)()) const
{
  // Unlocked again by the time that the user's constructor runs.
  const auto state = LockedRequest(request_)->first().sequence.state;
  return state->of(type, make);
}

}  // namespace triton_pipeline
