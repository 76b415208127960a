// A worker's process, and the proxy's ends of what it shares with it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>

#include "hosts/process/channel.h"
#include "hosts/process/shared_file.h"

namespace triton_pipeline::detail {

// Held open, so that a restart runs the code that the model was loaded with.
struct WorkerProgram {
  explicit WorkerProgram(std::string file);

  std::string path;
  Descriptor descriptor;
};

// Other models' threads write to it, also after the worker has gone.
class EventsChannel {
 public:
  explicit EventsChannel(Descriptor socket) : channel_(std::move(socket)) {}

  void send(const Writer& event) noexcept;
  std::string lastWords() const;

 private:
  std::mutex mutex_;
  Channel channel_;
};

// The kernel kills it when the thread that made it ends, however that ends.
class Child {
 public:
  explicit Child(const WorkerProgram& program);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  // From any thread. The first cause is the one that reap() gives.
  void kill(std::string_view cause) noexcept;

  bool hasExited() const noexcept;

  // Once its sockets have closed or it was killed. Gives why it ended, or ""
  // after a plain exit. Whatever it started ends too.
  std::string reap();

  Channel work;
  Channel side;  // receive() gives up after a second
  std::shared_ptr<EventsChannel> events;
  SharedFile inputs;
  SharedFile outputs;

 private:
  int killAndWait() noexcept;

  const WorkerProgram& program_;
  pid_t pid_ = -1;
  std::mutex mutex_;
  bool reaped_ = false;
  std::string killedFor_;
};

}  // namespace triton_pipeline::detail
