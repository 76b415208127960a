#include "hosts/triton/recorder.h"

#include <unistd.h>

#include <cerrno>

#include "services/dumper.h"

namespace triton_pipeline::detail {
namespace {

void removeFolder(const std::string& folder)
{
  for (const std::string& name : listFolder(folder)) {
    unlink(concat({folder, "/", name}).c_str());
  }
  rmdir(folder.c_str());
}

// Several recordings written together cost the server little more than one.
TaskTimer::Clock::time_point nextBurst()
{
  using Tenths = std::chrono::duration<std::int64_t, std::deci>;
  return std::chrono::ceil<Tenths>(TaskTimer::Clock::now());
}

}  // namespace

Recorder::Recorder(LoadedModel& model, std::string build)
    : model_(model),
      settings_(model.config().settings),
      build_(std::move(build)),
      folder_(model, "record_requests", settings_.recordFolder),
      recorded_(model.metrics().series(
          MetricKind::Counter, "pipeline_recorded_requests_total",
          "Requests that were recorded", {}))
{
}

std::shared_ptr<RecordedRequest> Recorder::begin(
    const Exchange& exchange) noexcept
{
  std::shared_ptr<RecordedRequest> request;
  attempt([&] {
    request =
        exchange.sequence.id ? beginSequenceStep(exchange) : beginRecording();
  });
  return request;
}

std::shared_ptr<RecordedRequest> Recorder::beginRecording()
{
  const std::uint64_t oneIn = settings_.recordOneIn;
  const bool sampled =
      oneIn > 0 && seen_.fetch_add(1, std::memory_order_relaxed) % oneIn == 0;
  if (!sampled && settings_.recordSlowerThanSeconds == 0) {
    return nullptr;
  }
  const auto recording = std::make_shared<Recording>();
  recording->wanted = sampled;
  return std::make_shared<RecordedRequest>(recording, 0, sampled, bytesHeld_);
}

std::shared_ptr<RecordedRequest> Recorder::beginSequenceStep(
    const Exchange& exchange)
{
  const SequenceStep& step = exchange.sequence;
  const std::lock_guard lock(mutex_);
  if (step.start) {
    forgetIdleSequences();
    sequences_.erase(step.id);
    std::shared_ptr<RecordedRequest> first = beginRecording();
    if (first) {
      sequences_[step.id] = {
          first->recording, 1, nowNs(), exchange.iterative ? first : nullptr};
    }
    return first;
  }
  const auto found = sequences_.find(step.id);
  if (found == sequences_.end()) {
    return nullptr;
  }
  OpenSequence& open = found->second;
  open.lastSeen = nowNs();
  if (open.iterative) {
    return open.iterative;
  }
  // Should there be no memory for this step, the sequence is not whole.
  const char* earlier = std::exchange(open.recording->dropped, kNoMemory);
  auto request = std::make_shared<RecordedRequest>(
      open.recording, open.steps++, open.recording->wanted, bytesHeld_);
  request->problem = open.recording->dropped = earlier;
  return request;
}

// Triton does not tell a backend of a sequence that has expired.
void Recorder::forgetIdleSequences()
{
  constexpr std::uint64_t kMinute = 60'000'000'000;
  const std::optional<SequencePolicy>& policy = model_.config().sequences;
  const std::uint64_t now = nowNs();
  if (!policy || !policy->idle || now - sweptAt_ < kMinute / 60) {
    return;
  }
  sweptAt_ = now;
  const auto idleMicroseconds =
      static_cast<std::uint64_t>(policy->idle->count());
  for (auto each = sequences_.begin(); each != sequences_.end();) {
    const std::uint64_t unseen = now - each->second.lastSeen;
    const bool expired =
        unseen > kMinute && (unseen - kMinute) / 1000 > idleMicroseconds;
    each = expired ? sequences_.erase(each) : std::next(each);
  }
}

void Recorder::end(
    const std::shared_ptr<RecordedRequest>& request,
    Exchange& exchange) noexcept
{
  const std::shared_ptr<Recording> recording = std::move(request->recording);
  request->seconds = static_cast<double>(nowNs() - request->start) / 1e9;
  const double slow = settings_.recordSlowerThanSeconds;
  request->wanted = request->wanted || (slow > 0 && request->seconds > slow);
  const bool hasSteps = exchange.sequence.id && !exchange.iterative;
  if (request->wanted || (hasSteps && !exchange.sequence.end)) {
    request->copyRest(exchange);
  } else {
    request->problem = kNotReplayable;  // nobody wants it, so it is not counted
  }

  const std::lock_guard lock(mutex_);
  const auto open = sequences_.find(exchange.sequence.id);
  if (exchange.sequence.end && open != sequences_.end() &&
      open->second.recording == recording) {
    sequences_.erase(open);
  }
  recording->wanted = recording->wanted || request->wanted;
  const char* why =
      recording->dropped != nullptr ? recording->dropped : request->problem;
  if (why != nullptr || attempt([&] { queue(recording, request); })) {
    drop(recording, why != nullptr ? why : kNoMemory);
  }
}

// Under the mutex.
void Recorder::queue(
    const std::shared_ptr<Recording>& recording,
    std::shared_ptr<RecordedRequest> request)
{
  recording->undecided.push_back(std::move(request));
  if (!recording->wanted) {
    return;
  }
  recording->hasFiles = true;
  writer_.addAt(
      nextBurst(),
      [this, recording, steps = std::exchange(recording->undecided, {})] {
        for (const std::shared_ptr<RecordedRequest>& step : steps) {
          if (const char* why = write(*recording, *step)) {
            const std::lock_guard lock(mutex_);
            drop(recording, why);
          }
        }
        return false;
      });
}

// Gives why it could not.
const char* Recorder::write(
    Recording& recording, const RecordedRequest& request) noexcept
{
  if (const std::lock_guard lock(mutex_); recording.dropped != nullptr) {
    return recording.dropped;
  }
  if (request.step != recording.folders.size()) {
    return kNotReplayable;  // deferred steps have overtaken each other
  }
  int cause = ENOMEM;
  attempt([&] {
    folder_.budget().refresh();
    makeFolders(folder_.path());
    Json facts;
    facts.set("build", Json::string(build_));
    FixedText dump;
    if (request.step > 0) {
      const std::string& first = recording.folders.front();
      facts.set("step", Json::number(static_cast<std::int64_t>(request.step)));
      facts.set("first_step", Json::string(first.substr(first.rfind('/') + 1)));
      dump.add({folderOfStep(first, request.step)});
    }
    cause = request.save(folder_, std::move(facts), dump);
    if (cause == 0) {
      recording.folders.emplace_back(dump.view());
      recorded_.add(1);
      if (request.failed() && request.step > 0) {
        model_.log(LogLevel::Warning, {kSavedFailure, dump.view()});
      }
    }
  });
  if (cause == 0) {
    return nullptr;
  }
  return cause == EFBIG ? "dump_limit_bytes" : "write_error";
}

// Under the mutex. A sequence's earlier steps go too.
void Recorder::drop(
    const std::shared_ptr<Recording>& recording, const char* why) noexcept
{
  recording->dropped = why;
  recording->undecided.clear();
  if (!recording->wanted || std::exchange(recording->counted, true)) {
    return;
  }
  attempt([&] {
    const bool isFirst = reasons_.insert(why).second;
    model_.metrics()
        .series(
            MetricKind::Counter, "pipeline_recordings_dropped_total",
            "Requests and sequences that were to be recorded, and were not",
            {{"reason", why}})
        .add(1);
    if (isFirst) {
      model_.log(
          LogLevel::Warning,
          {"a request was not recorded in ", folder_.path(), " (", why,
           "); pipeline_recordings_dropped_total counts them"});
    }
  });
  if (recording->hasFiles) {
    attempt([&] {
      writer_.addAt(nextBurst(), [recording] {
        attempt([&] {
          std::for_each(
              recording->folders.begin(), recording->folders.end(),
              removeFolder);
        });
        return false;
      });
    });
  }
}

}  // namespace triton_pipeline::detail
