#include "services/current_request.h"

#include <algorithm>
#include <utility>

#include "services/environment.h"

namespace triton_pipeline::detail {
namespace {

thread_local RequestGroup* beingAnswered = nullptr;

}  // namespace

CurrentRequest::Answering::Answering(RequestGroup& group) noexcept
    : outer_(std::exchange(beingAnswered, &group))
{
}

CurrentRequest::Answering::~Answering()
{
  beingAnswered = outer_;
}

RequestRef CurrentRequest::known() const noexcept
{
  if (beingAnswered != nullptr &&
      &beingAnswered->environment().current == this) {
    return beingAnswered->ref();
  }
  RequestGroup* group = isCallsThread() ? running_.load() : nullptr;
  return group != nullptr ? group->ref() : RequestRef();
}

std::vector<RequestRef> CurrentRequest::traced() const
{
  std::vector<RequestRef> found;
  const auto add = [&found](RequestGroup* group) {
    if (group != nullptr && group->traced()) {
      found.push_back(group->ref());
    }
  };
  if (beingAnswered != nullptr &&
      &beingAnswered->environment().current == this) {
    add(beingAnswered);
  } else if (isCallsThread()) {
    std::for_each(inCall_->begin(), inCall_->end(), add);
  } else {
    add(forAnyThread_);
  }
  return found;
}

RequestRef CurrentRequest::get() const
{
  if (RequestRef own = known(); own.turn != 0) {
    return own;
  }
  if (RequestGroup* group = forAnyThread_) {
    return group->ref();
  }
  raise(
      {"request() works only in runPipeline and Deferred::answer; in runBatch "
       "use call.request, and in other threads the handle's request()"});
}

}  // namespace triton_pipeline::detail
