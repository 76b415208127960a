#include "services/sequences.h"

#include <algorithm>
#include <ostream>
#include <utility>

#include "core/failure.h"
#include "core/text.h"

namespace triton_pipeline {

std::ostream& operator<<(std::ostream& stream, const SequenceId& id)
{
  return stream << id.str();
}

namespace detail {

void* SequenceState::of(const void* type, std::shared_ptr<void> (*make)())
{
  const std::lock_guard lock(mutex_);
  for (const auto& [tag, value] : values_) {
    if (tag == type) {
      return value.get();
    }
  }
  return values_.emplace_back(type, make()).second.get();
}

SequenceState::Implicit& SequenceState::implicit(std::size_t state)
{
  implicit_.resize(std::max(implicit_.size(), state + 1));
  return implicit_[state];
}

SequenceState::Carried SequenceState::carried(std::size_t state)
{
  const std::lock_guard lock(mutex_);
  return implicit(state).current;
}

std::shared_ptr<const Block> SequenceState::roomFor(
    std::size_t state, std::size_t size, Place place)
{
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Block> spare = std::move(implicit(state).spare);
  const bool suits = spare.use_count() == 1 && spare->memory().size == size &&
                     spare->memory().place.device == place.device;
  return suits ? spare : std::make_shared<const Block>(size, place);
}

void SequenceState::carry(std::size_t state, Carried next)
{
  const std::lock_guard lock(mutex_);
  Implicit& own = implicit(state);
  own.spare = std::exchange(own.current, std::move(next)).block;
}

Sequences::Sequences(
    const Device& device, std::optional<SequencePolicy> policy,
    std::size_t limit)
    : device_(device),
      expires_(policy && policy->idle),
      policy_(policy.value_or(SequencePolicy())),
      idle_(policy_.idle.value_or(std::chrono::microseconds(0))),
      limit_(limit)
{
  if (expires_) {
    sweeper_.add(sweepInterval(), [this] {
      const std::lock_guard lock(mutex_);
      dropEnded();
      sweep();
      return true;
    });
  }
}

Sequences::Busy::Busy(Sequences& sequences) : sequences_(sequences)
{
  if (sequences_.expires_) {
    sequences_.mutex_.lock();
  }
}

Sequences::Busy::~Busy()
{
  sequences_.dropEnded();
  if (sequences_.expires_) {
    ++sequences_.executions_;
    sequences_.lastExecution_ = Clock::now();
    sequences_.sweep();  // under load, the sweeper may never get the mutex
    sequences_.mutex_.unlock();
  }
}

void Sequences::attach(SequenceStep& step)
{
  auto found = live_.find(step.id);
  if (step.start) {
    if (found != live_.end()) {
      live_.erase(found);
    }
    if (live_.size() >= limit_) {
      raise(
          ErrorCode::Unavailable,
          {"the instance has ", limit_,
           " live sequences; end some, or raise the parameter max_sequences"});
    }
    Live fresh;
    fresh.state = std::make_shared<SequenceState>();
    found = live_.emplace(step.id, std::move(fresh)).first;
  } else if (found == live_.end()) {
    refuse(
        {"sequence ", step.id.str(),
         " has ended, expired or never started, or its state died with a "
         "worker; start it again"});
  }
  found->second.usedSinceSweep = true;
  step.state = found->second.state;
  if (step.end && !policy_.iterative) {
    live_.erase(found);
  }
}

void Sequences::close() noexcept
{
  sweeper_.stop();
  live_.clear();
}

void Sequences::dropEnded() noexcept
{
  if (!policy_.iterative) {
    return;
  }
  attempt([this] { device_.makeCurrent(); });
  for (auto each = live_.begin(); each != live_.end();) {
    each = each->second.state->ended ? live_.erase(each) : std::next(each);
  }
}

// A request that came in time may still be in Triton's queue. So an overdue
// sequence goes only once the instance has been quiet, or has run so many
// executions that the request would have had its turn.
void Sequences::sweep() noexcept
{
  const Clock::time_point now = Clock::now();
  if (now - lastSweep_ < sweepInterval() || live_.empty()) {
    return;
  }
  lastSweep_ = now;
  attempt([this] { device_.makeCurrent(); });
  const auto grace = policy_.queueDelay + std::chrono::milliseconds(500);
  const bool quiet = now - lastExecution_ > grace;
  for (auto each = live_.begin(); each != live_.end();) {
    Live& live = each->second;
    if (std::exchange(live.usedSinceSweep, false) ||
        live.state.use_count() > 1) {
      live.lastUse = now;
    }
    const bool overdue = now - live.lastUse > idle_ + grace;
    if (!overdue || !live.overdue) {
      live.overdueSince = executions_;
    }
    live.overdue = overdue;
    const bool hadItsTurn =
        quiet || executions_ - live.overdueSince > policy_.slots + 1;
    each = overdue && hadItsTurn ? live_.erase(each) : std::next(each);
  }
}

Sequences::Clock::duration Sequences::sweepInterval() const noexcept
{
  using std::chrono::milliseconds;
  return std::clamp<Clock::duration>(
      idle_ / 4, milliseconds(20), milliseconds(1000));
}

}  // namespace detail
}  // namespace triton_pipeline
