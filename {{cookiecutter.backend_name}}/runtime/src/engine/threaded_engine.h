// An engine on a thread of its own, for max_request_seconds: where the pipeline
// hangs, the host's thread is then free to refuse the requests that follow.
#pragma once

#include <condition_variable>
#include <thread>

#include "engine/engine.h"

namespace triton_pipeline::detail {

class ThreadedEngine final : public Instance {
 public:
  explicit ThreadedEngine(std::unique_ptr<Engine> engine);
  ~ThreadedEngine() override;

  Execution execute(Exchanges exchanges) noexcept override;
  void requireReady() const override { engine_->requireReady(); }
  bool stillRunning() noexcept override { return engine_->stillRunning(); }

 private:
  void serve();

  std::unique_ptr<Engine> engine_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Exchange*> batch_;
  Execution done_;
  bool busy_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
