#include "tools/events.h"

#include <malloc.h>

#include <atomic>
#include <future>
#include <list>

#include "core/failure.h"
#include "device/cuda_api.h"
#include "hosts/local/outcome.h"
#include "ports/exchange.h"
#include "services/dump_folder.h"
#include "tools/event_socket.h"
#include "tools/forwarded_calls.h"
#include "tools/timings.h"

namespace triton_pipeline::detail {
namespace {

std::int64_t heapBytes()
{
#if __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
#else
  const auto heap = mallinfo();
#endif
  return static_cast<std::int64_t>(heap.uordblks) +
         static_cast<std::int64_t>(heap.hblkhd);
}

// What the instances share.
struct Traffic {
  std::atomic<std::int64_t> beginsAndEnds{0};
  std::atomic<std::int64_t> meetings{0};
};

// One instance, and the socket that feeds it.
class EventLoop {
 public:
  EventLoop(
      const Job& job, const CommandLine& line, EventSocket& socket,
      Runner& runner, Traffic& traffic)
      : job_(job),
        line_(line),
        socket_(socket),
        runner_(runner),
        traffic_(traffic)
  {
  }

  // Gives the time of each run whose event did not ask for repeats.
  std::vector<double> run()
  {
    std::vector<Runner::Submission> batch;
    while (std::optional<EventSocket::Message> message = socket_.receive()) {
      const Json& header = message->header;
      batch.push_back(
          {std::move(message->tensors), callForEvent(job_, header)});
      if (!header["more"].isTrue()) {
        const std::vector<Outcome> outcomes = runRepeatedly(batch, header);
        batch.clear();
        std::fflush(stdout);  // or a later crash would lose what it has printed
        for (const Outcome& outcome : outcomes) {
          send(outcome, header["heap"].isTrue());
        }
      }
    }
    return std::move(times_);
  }

 private:
  std::vector<Outcome> runRepeatedly(
      const std::vector<Runner::Submission>& batch, const Json& header)
  {
    const bool isTimed = !header["repeat"].exists();
    const std::size_t repeat =
        isTimed ? line_.repeat
                : static_cast<std::size_t>(header["repeat"].integer());
    const auto mostSteps =
        static_cast<std::size_t>(header["most_steps"].integer(INT64_MAX));
    const std::uint64_t burstEnd =
        nowNs() +
        1'000'000 * static_cast<std::uint64_t>(header["burst_ms"].integer());
    std::vector<Outcome> kept;
    bool hasChanged = false;
    for (std::size_t i = 0; i < repeat || nowNs() < burstEnd; ++i) {
      std::vector<Outcome> outcomes;
      const std::int64_t begun = ++traffic_.beginsAndEnds;
      const double seconds = secondsFor([&] {
        outcomes = RunnerAccess::run(runner_, batch, job_.stream, mostSteps);
      });
      if (traffic_.beginsAndEnds++ != begun) {
        ++traffic_.meetings;
      }
      const std::exception_ptr error = outcomes[0].error;
      if (isTimed && !error && !line_.quiet) {
        times_.push_back(seconds);
      }
      const bool isFatal = error && Failure(error).fatal();
      if (i == 0 || isTimed || isFatal) {
        kept = std::move(outcomes);
      } else if (
          !hasChanged && !differenceOf(outcomes[0], kept[0], 0).empty()) {
        hasChanged = true;
        kept = std::move(outcomes);
      }
      if (isFatal || (isTimed && error)) {
        break;
      }
    }
    return kept;
  }

  void send(const Outcome& outcome, bool withHeap)
  {
    for (const Result& result : outcome.results) {
      Json header;
      header.set("parameters", listOf(result.parameters()));
      if (const std::optional<Error>& sent = result.error()) {
        header.set("error", Json::string(sent->what()));
        header.set("code", Json::number(static_cast<int>(sent->code())));
      }
      socket_.send(std::move(header), result.tensors());
    }
    Json last;
    last.set("last", Json::boolean(true));
    last.set("meetings", Json::number(traffic_.meetings.load()));
    if (outcome.error) {
      const Failure failure(outcome.error);
      last.set("error", Json::string(failure.message()));
      last.set("code", Json::number(static_cast<int>(failure.code())));
      last.set("fatal", Json::boolean(failure.fatal()));
    }
    if (withHeap) {
      last.set("heap", Json::number(heapBytes()));
    }
    socket_.send(std::move(last));
  }

  const Job& job_;
  const CommandLine& line_;
  EventSocket& socket_;
  Runner& runner_;
  Traffic& traffic_;
  std::vector<double> times_;
};

}  // namespace

void runEvents(const CommandLine& line, Job job)
{
  std::list<EventSocket> sockets(
      line.eventSockets.begin(), line.eventSockets.end());
  if (line.callSocket) {
    forwardCalls(*line.callSocket, line.callees, job.runner);
  }
  std::vector<Runner> instances;
  const double startUp =
      secondsFor([&] { instances.emplace_back(job.runner); });
  while (instances.size() < sockets.size()) {
    instances.push_back(instances[0].anotherInstance());
  }
  Json greeting;
  greeting.set("config", Json::parse(job.configJson));
  greeting.set("stream", Json::boolean(job.stream));
  greeting.set("cuda", Json::boolean(builtWithCuda()));
  greeting.set("gpu", Json::boolean(gpuAvailable()));
  sockets.front().send(std::move(greeting));

  Traffic traffic;
  // The first stays on the main thread, as in a worker.
  std::vector<std::future<std::vector<double>>> loops;
  for (EventSocket& socket : sockets) {
    loops.push_back(
        std::async(
            loops.empty() ? std::launch::deferred : std::launch::async,
            &EventLoop::run,
            EventLoop(job, line, socket, instances[loops.size()], traffic)));
  }
  if (std::vector<double> times = loops[0].get(); !times.empty()) {
    reportTimings(startUp, std::move(times), instances[0]);
  }
}

}  // namespace triton_pipeline::detail
