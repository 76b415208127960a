#include "engine/threaded_engine.h"

#include "core/failure.h"

namespace triton_pipeline::detail {

ThreadedEngine::ThreadedEngine(std::unique_ptr<Engine> engine)
    : engine_(std::move(engine)), thread_([this] { serve(); })
{
}

ThreadedEngine::~ThreadedEngine()
{
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

Execution ThreadedEngine::execute(Exchanges exchanges) noexcept
{
  std::unique_lock lock(mutex_);
  const std::exception_ptr error = attempt([&] {
    if (engine_->timedOut()) {
      engine_->requireReady();
    }
    batch_.assign(exchanges.begin(), exchanges.end());
  });
  if (error) {
    for (Exchange* exchange : exchanges) {
      rejectUnread(*exchange, error);
    }
    return {};
  }
  busy_ = true;
  changed_.notify_all();
  while (busy_ && !engine_->timedOut()) {
    changed_.wait_for(lock, std::chrono::milliseconds(20));
  }
  return busy_ ? Execution() : done_;
}

void ThreadedEngine::serve()
{
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return busy_ || stopping_; });
    if (!busy_) {
      return;
    }
    lock.unlock();
    const Execution done = engine_->execute({batch_.data(), batch_.size()});
    lock.lock();
    done_ = done;
    busy_ = false;
    changed_.notify_all();
  }
}

}  // namespace triton_pipeline::detail
