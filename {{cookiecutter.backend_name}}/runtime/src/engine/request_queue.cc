#include "engine/request_queue.h"

#include "engine/admission.h"

namespace triton_pipeline::detail {

void RequestQueue::reserve(std::size_t count)
{
  waiting_.reserve(count);
  reruns_.reserve(count);
  group_.reserve(count);
}

Exchange& RequestQueue::takeOne() noexcept
{
  std::vector<Exchange*>& from = reruns_.empty() ? waiting_ : reruns_;
  Exchange& first = *from.front();
  from.erase(from.begin());
  return first;
}

Exchanges RequestQueue::takeGroup(const LoadedModel& model) noexcept
{
  const bool isRerun = !reruns_.empty();
  Exchange& first = takeOne();
  group_.assign(1, &first);
  const bool takesAll = model.config().signature.takesBatches;
  if (isRerun || !(takesAll || (model.joins() && isRepeatable(&first)))) {
    return {group_.data(), 1};
  }
  std::size_t left = 0;
  for (Exchange* other : waiting_) {
    if (takesAll || (isRepeatable(other) &&
                     canJoin(first, *other, model.config().signature))) {
      group_.push_back(other);
    } else {
      waiting_[left++] = other;
    }
  }
  waiting_.resize(left);
  return {group_.data(), group_.size()};
}

}  // namespace triton_pipeline::detail
