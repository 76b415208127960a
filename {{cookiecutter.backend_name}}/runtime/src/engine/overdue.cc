// What the scheduler's watchdog does about max_request_seconds.
#include <algorithm>

#include "core/failure.h"
#include "crash/report.h"
#include "crash/stack.h"
#include "crash/user_code.h"
#include "engine/scheduler.h"

namespace triton_pipeline::detail {

// A thread cannot be stopped, so the instance is lost, with all that it holds.
void Scheduler::giveUpIfOverdue()
{
  const std::lock_guard watched(watched_);
  const double limit = config_.settings.maxRequestSeconds;
  // A call can go on after its requests have ended.
  const auto isBusy = [this](const Frame& frame) {
    return frame.isOpen() || (current_.inCall() && &frame == inCall_.front());
  };
  const auto isOverdue = [&](const std::shared_ptr<Frame>& frame) {
    return isBusy(*frame) &&
           static_cast<double>(nowNs() - frame->timing.computeStart) >
               limit * 1e9;
  };
  std::vector<std::shared_ptr<Frame>> frames = frames_.all();
  const auto inTime =
      std::stable_partition(frames.begin(), frames.end(), isOverdue);
  if (inTime == frames.begin() || gaveUp_) {
    return;
  }
  const std::string cause = concat(
      {"the pipeline ran past max_request_seconds (",
       Parameter("", limit).text(), ")"});
  const auto fatal = std::make_exception_ptr(Fatal(cause));
  const Device noStream(kHost);  // the instance's may be what hangs
  bool hangs = false;
  for (auto each = frames.begin();
       each != frames.end() && (hangs || each < inTime); ++each) {
    Frame& frame = **each;
    const bool seized = frame.seize();
    if (each < inTime && (seized || isBusy(frame))) {
      hangs = true;
      reportHang(frame, seized, cause.c_str());
      health_.inspect(fatal);
    }
    if (seized) {
      frame.failLocked(fatal, true);
      frame.timing.computeEnd = nowNs();
      finishRequests(frame, noStream);
      leave(frame);
    }
  }
  if (hangs) {
    const std::exception_ptr refusal = attempt([this] { health_.require(); });
    for (alone_ = 0; next_ != last_; --last_) {
      turnAway(*last_[-1], refusal);
    }
    gaveUp_ = true;
    health_.exitIfAsked();
  }
}

void Scheduler::reportHang(Frame& frame, bool seized, const char* cause) const
{
  FixedText line({cause, " on instance ", environment_.name});
  for (const Exchange* exchange :
       seized ? frame.exchanges() : Exchanges(nullptr, 0)) {
    addRequestName(
        line.add({exchange == &frame.first() ? ", for " : ", "}), *exchange);
  }
  model_.log(LogLevel::Error, {line.view()});
  const void* base = nullptr;
  if (const pid_t thread = UserCode::threadOf(frame, base)) {
    stackOfThread(thread, base).print();
  }
}

}  // namespace triton_pipeline::detail
