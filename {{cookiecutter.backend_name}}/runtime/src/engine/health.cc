#include "engine/health.h"

#include <cstdlib>
#include <thread>

#include "core/failure.h"
#include "crash/report.h"

namespace triton_pipeline::detail {

void Health::inspect(const std::exception_ptr& error) noexcept
{
  if (!error) {
    return;
  }
  const Failure failure(error);
  const std::lock_guard lock(mutex_);
  if (failure.fatal() && !dead_) {
    cause_ = error;
    dead_ = true;
    model_.log(
        LogLevel::Error,
        {"instance ", instance_, " is out of service: ", failure.message()});
    model_.host().noteFatal(failure.message());
  }
}

void Health::require() const
{
  if (dead_) {
    raise(
        ErrorCode::Unavailable,
        {"this instance is out of service after a fatal error: ",
         Failure(cause_).message()});
  }
}

void Health::exitIfAsked() const noexcept
{
  if (dead_ && model_.config().settings.exitOnFatal) {
    exitOnFatal(model_);
  }
}

void exitOnFatal(const LoadedModel& model) noexcept
{
  model.log(LogLevel::Error, {"exiting, as exit_on_fatal asks"});
  // Time for the error to leave. An orderly exit could hang on a dead GPU.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::_Exit(kFailureStatus);
}

}  // namespace triton_pipeline::detail
