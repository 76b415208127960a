// The worker's end of the sockets, for any of its threads.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "hosts/process/channel.h"

namespace triton_pipeline::detail {

// Where the server has gone, its calls end the process.
class Link {
 public:
  // For the main thread. False once there is no more work.
  bool awaitWork(Reader& message);

  // From here until endBatch, the calling thread speaks on the work socket.
  void beginBatch() noexcept { working_ = std::this_thread::get_id(); }
  void endBatch(
      std::uint64_t rows, std::uint64_t computeStart, std::uint64_t computeEnd);
  bool isWorking() const noexcept
  {
    return working_ == std::this_thread::get_id();
  }

  // `write` puts the fields. With `mayWait`, they may leave with the next
  // message.
  template <typename Write>
  void tell(Say kind, Write write, bool mayWait = false)
  {
    if (!isWorking()) {
      ask(kind, write, [](Reader& /*reply*/) {});
      return;
    }
    write(workOut_.begin(kind));
    if (!mayWait) {
      flush(work_, workOut_);
    }
  }

  // Gives what `read` makes of the reply, or throws the server's error.
  template <typename Write, typename Read>
  auto ask(Say kind, Write write, Read read)
  {
    const bool working = isWorking();
    std::unique_lock lock(sideMutex_, std::defer_lock);
    if (!working) {
      lock.lock();
      sideOut_.clear();
    }
    Writer& out = working ? workOut_ : sideOut_;
    write(out.begin(kind, true));
    Reader reply = awaitReply(working ? work_ : side_, out);
    return read(reply);
  }

 private:
  static void flush(const Channel& channel, Writer& out);
  static Reader awaitReply(Channel& channel, Writer& out);

  std::atomic<std::thread::id> working_{std::thread::id()};
  Channel work_{Descriptor(kWorkSocket)};
  Writer workOut_;
  std::mutex sideMutex_;
  Channel side_{Descriptor(kSideSocket)};
  Writer sideOut_;
};

// Tells the proxy why, and runs no destructor: the state is beyond repair.
[[noreturn]] void endWorker(std::string_view lastWords) noexcept;

}  // namespace triton_pipeline::detail
