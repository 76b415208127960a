// One worker's life, as the proxy sees it. The thread that makes it calls
// start() and serveUntilEnd(); the instance's thread calls run().
#pragma once

#include <condition_variable>

#include "hosts/process/proxy/worker_services.h"
#include "ports/instance.h"

namespace triton_pipeline::detail {

inline constexpr const char* kPlainExit = "the worker exited with status 0";

// Runs the program just to learn what it declares.
Signature describeInWorker(
    const WorkerProgram& program, const std::string& pipeline);

class Worker {
 public:
  Worker(const WorkerProgram& program, LoadedModel& model, const Mover& mover);

  // Returns once initializePipeline has. Throws its error, or why the worker
  // died.
  void start(const std::string& instance, int device);

  // Gives why it ended, or "" where it did as it was told. The requests that it
  // had deferred fail.
  std::string serveUntilEnd() noexcept;

  // Has it killed unless it has started, or ended, within this time. 0: never.
  void setDeadline(double seconds) noexcept;

  // Has it finalize the pipeline and end.
  void askToEnd() const noexcept;

  struct Outcome {
    std::exception_ptr death;  // null where it lives
    bool unread = false;       // it died before it got the batch
    std::size_t done = 0;      // how often it said Done
  };

  // With `apart`, it runs the requests one by one. Their rows and times are
  // added to `whole`. Where it dies, those that it has not finished go to
  // `lost`.
  Outcome run(
      Exchanges batch, bool apart, Execution& whole,
      std::vector<LostRequest>& lost) noexcept;

  bool hasEnded() const noexcept { return ended_; }
  bool hasWorked() const noexcept { return worked_; }
  bool ready() const noexcept { return services_.ready(); }

 private:
  bool serveSide(Reader& message, bool untilBegun);
  Channel::Got serveBatch(
      std::size_t size, bool apart, std::size_t& done, Execution& whole);
  Channel::Got serveCall(std::size_t count, Execution& whole);
  void handle(const Channel& channel, Reader& message, Writer& reply);
  void killFor(const std::exception_ptr& error) noexcept;
  void killIfWedged() noexcept;
  std::string end() noexcept;
  void failDeferred() noexcept;
  std::uint8_t logLevels() const noexcept;

  LoadedModel& model_;
  Child child_;
  OpenRequests requests_;
  WorkerServices services_;
  Writer workOut_;
  std::atomic<bool> worked_{false};
  std::atomic<std::uint64_t> deadline_{0};

  std::mutex mutex_;
  std::condition_variable endedNow_;
  std::atomic<bool> ended_{false};
  std::exception_ptr death_;
};

}  // namespace triton_pipeline::detail
