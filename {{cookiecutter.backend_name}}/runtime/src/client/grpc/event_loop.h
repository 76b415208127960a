// The one thread on which a client does all its work with gRPC, so that the
// state of its connections needs no lock.
#pragma once

#include <grpcpp/alarm.h>
#include <grpcpp/completion_queue.h>

#include "core/task_timer.h"

namespace triton_pipeline::detail {

class EventLoop {
 public:
  // Neither may throw.
  using Task = std::function<void()>;
  using Completion = std::function<void(bool ok)>;

  // Whoever starts it must close it.
  void start()
  {
    thread_ = std::thread([this] { run(); });
  }

  // From any thread. After close(), they do nothing.
  void post(Task task);
  void postAfter(TaskTimer::Clock::duration delay, Task task);

  // Runs `last`, and waits for every operation that has a tag.
  void close(Task last);

  // On the loop's thread: where a gRPC operation reports, and its tag.
  grpc::CompletionQueue* queue() noexcept { return &queue_; }
  void* tag(Completion completion);

 private:
  void run() noexcept;

  grpc::CompletionQueue queue_;
  std::size_t tags_ = 0;

  std::mutex mutex_;
  grpc::Alarm alarm_;  // set while there are tasks
  std::vector<Task> tasks_;
  bool closed_ = false;

  TaskTimer timer_;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
