#include "engine/watchdog.h"

#include <algorithm>

#include "core/failure.h"
#include "crash/report.h"
#include "crash/stack.h"
#include "crash/user_code.h"

namespace triton_pipeline::detail {

Watchdog::Watchdog(
    const FrameResources& resources, FramePool& frames, RequestQueue& queue)
    : environment_(resources.environment),
      health_(resources.health),
      frames_(frames),
      queue_(queue),
      limit_(resources.config.settings.maxRequestSeconds)
{
  if (limit_ > 0) {
    const std::chrono::duration<double> interval(
        std::clamp(limit_ / 10, 0.005, 1.0));
    timer_.add(
        std::chrono::duration_cast<TaskTimer::Clock::duration>(interval),
        [this] {
          attempt([this] { check(); });
          return true;
        });
  }
}

void Watchdog::enterPipeline(const Frame& first) noexcept
{
  inPipeline_ = &first;
  unlock();
}

void Watchdog::leavePipeline() noexcept
{
  lock();
  inPipeline_ = nullptr;
}

// A call can go on after its requests have ended.
bool Watchdog::isBusy(const Frame& frame) const noexcept
{
  return frame.isOpen() || &frame == inPipeline_;
}

void Watchdog::check()
{
  const std::lock_guard locked(mutex_);
  const auto isOverdue = [this](const std::shared_ptr<Frame>& frame) {
    return isBusy(*frame) &&
           static_cast<double>(nowNs() - frame->timing.computeStart) >
               limit_ * 1e9;
  };
  std::vector<std::shared_ptr<Frame>> frames = frames_.all();
  const auto inTime =
      std::stable_partition(frames.begin(), frames.end(), isOverdue);
  if (inTime == frames.begin() || timedOut_) {
    return;
  }
  const std::string cause = concat(
      {"the pipeline ran past max_request_seconds (",
       Parameter("", limit_).text(), ")"});
  const auto fatal = std::make_exception_ptr(Fatal(cause));
  const Device noStream(kHost);  // the instance's may be what hangs
  bool hangs = false;
  for (auto each = frames.begin();
       each != frames.end() && (hangs || each < inTime); ++each) {
    Frame& frame = **each;
    const bool takenOver = frame.takeOver();
    if (each < inTime && (takenOver || isBusy(frame))) {
      hangs = true;
      report(frame, takenOver, cause);
      health_.inspect(fatal);
    }
    if (takenOver) {
      frame.failLocked(fatal, true);
      frame.timing.computeEnd = nowNs();
      frame.finishRequests(noStream);
      frame.release();
    }
  }
  if (hangs) {
    const std::exception_ptr refusal = attempt([this] { health_.require(); });
    while (!queue_.empty()) {
      rejectRequest(queue_.takeOne(), refusal);
    }
    timedOut_ = true;
    health_.exitIfAsked();
  }
}

void Watchdog::report(
    Frame& frame, bool takenOver, const std::string& cause) const
{
  FixedText line({cause, " on instance ", environment_.name});
  for (const Exchange* exchange :
       takenOver ? frame.exchanges() : Exchanges(nullptr, 0)) {
    addRequestName(
        line.add({exchange == &frame.first() ? ", for " : ", "}), *exchange);
  }
  environment_.model.log(LogLevel::Error, {line.view()});
  const void* base = nullptr;
  if (const pid_t thread = UserCode::threadOf(frame, base)) {
    stackOfThread(thread, base).print();
  }
}

}  // namespace triton_pipeline::detail
