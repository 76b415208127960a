#include "tools/program.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "core/failure.h"
#include "core/text.h"
#include "services/dump_folder.h"
#include "tools/describe.h"
#include "tools/event_socket.h"
#include "tools/job.h"
#include "tools/output_folder.h"

namespace triton_pipeline::detail {
namespace {

template <typename Work>
double secondsFor(Work work)
{
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  work();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

Json jsonNumber(double value)
{
  return {Json::Kind::Number, Parameter("", value).text()};
}

void noteError(const Result& result)
{
  if (const std::optional<Error>& error = result.error()) {
    std::fprintf(stderr, "the stream sent an error: %s\n", error->what());
  }
}

void saveOutputs(
    const Result& result, const std::string& prefix, OutputFolder& folder)
{
  noteError(result);
  for (const Tensor& output : result.tensors()) {
    const std::string path =
        folder.save(prefix + npyFileName(output.name()), output);
    std::puts(concat({path, "  ", output.type(), " ", output.shape()}).c_str());
  }
}

// Gives what it has printed, for timings.json.
Json reportTimings(
    double startUp, std::vector<double> runs, const Runner& runner)
{
  Json each;
  for (const double seconds : runs) {
    each.push(jsonNumber(seconds));
  }
  const auto middle = runs.begin() + static_cast<long>(runs.size() / 2);
  std::nth_element(runs.begin(), middle, runs.end());
  std::printf(
      "start-up %.3f ms; median of %zu run(s) %.3f ms\n", startUp * 1e3,
      runs.size(), *middle * 1e3);

  Json stages(Json::Kind::Object);
  for (const Runner::StageTime& time : runner.stageTimes()) {
    Json stage;
    stage.set("seconds", jsonNumber(time.seconds));
    stage.set("calls", jsonNumber(time.calls));
    stages.set(time.stage, std::move(stage));
    std::printf(
        "  %s: %.3f ms in %.0f call(s)\n", asOneLine(time.stage).c_str(),
        time.seconds * 1e3, time.calls);
  }
  Json timings;
  timings.set("format", Json::number(1));
  timings.set("initialize_seconds", jsonNumber(startUp));
  timings.set("run_seconds", std::move(each));
  timings.set("stages", std::move(stages));
  return timings;
}

// Gives the last run's results, and adds each run's time to `runs`.
std::vector<Result> runRepeatedly(
    Runner& runner, const Job& job, std::size_t repeat,
    std::vector<double>& runs)
{
  std::vector<Result> results;
  for (std::size_t i = 0; i < repeat; ++i) {
    results.clear();
    runs.push_back(secondsFor([&] {
      if (job.stream) {
        results = runner.stream(job.inputs, job.call);
      } else {
        results.push_back(runner.run(job.inputs, job.call));
      }
    }));
  }
  return results;
}

// Says that it is ready, with the config. Each event then gets a message for
// each response, and one that is `last`.
void runEvents(const CommandLine& line, const Job& job, EventSocket& socket)
{
  std::unique_ptr<Runner> runner;
  const double startUp =
      secondsFor([&] { runner = std::make_unique<Runner>(job.runner); });
  Json greeting;
  greeting.set("config", Json::parse(job.configJson));
  greeting.set("stream", Json::boolean(job.stream));
  socket.send(std::move(greeting));

  std::vector<double> runs;
  Job event = job;
  while (std::optional<EventSocket::Message> message = socket.receive()) {
    event.inputs = std::move(message->tensors);
    event.call = callForEvent(job, message->header);
    std::vector<Result> results;
    const std::exception_ptr error = attempt(
        [&] { results = runRepeatedly(*runner, event, line.repeat, runs); });
    if (line.quiet) {
      runs.clear();
    }
    std::fflush(stdout);  // or a later crash would lose what it has printed
    for (const Result& result : results) {
      Json header;
      header.set("parameters", listOf(result.parameters()));
      if (const std::optional<Error>& sent = result.error()) {
        header.set("error", Json::string(sent->what()));
        header.set("code", Json::number(static_cast<int>(sent->code())));
      }
      socket.send(std::move(header), result.tensors());
    }
    Json last;
    last.set("last", Json::boolean(true));
    if (error) {
      const Failure failure(error);
      last.set("error", Json::string(failure.message()));
      last.set("code", Json::number(static_cast<int>(failure.code())));
      last.set("fatal", Json::boolean(failure.fatal()));
    }
    socket.send(std::move(last));
  }
  if (!runs.empty()) {
    reportTimings(startUp, std::move(runs), *runner);
  }
}

void runJob(const CommandLine& line, const Job& job)
{
  std::unique_ptr<Runner> runner;
  const double startUp =
      secondsFor([&] { runner = std::make_unique<Runner>(job.runner); });

  // A step that failed in the server has the same effect on the state here.
  for (const Runner::Submission& step : job.earlierSteps) {
    attempt([&] {
      if (job.stream) {
        runner->stream(step.inputs, step.options);
      } else {
        runner->run(step.inputs, step.options);
      }
    });
  }
  std::vector<double> runs;
  const std::vector<Result> results =
      runRepeatedly(*runner, job, line.repeat, runs);
  OutputFolder folder(line.outputFolder);
  for (std::size_t i = 0; i < results.size(); ++i) {
    saveOutputs(results[i], job.stream ? concat({i, "/"}) : "", folder);
  }
  folder.save("timings.json", reportTimings(startUp, std::move(runs), *runner));
  folder.commit();
}

}  // namespace

int runProgram(const char* backend, int count, char** words)
{
  int failureStatus = 2;
  const std::exception_ptr error = attempt([&] {
    const CommandLine line = parseCommandLine(count, words);
    failureStatus = 1;
    if (line.help) {
      std::fputs(kUsage, stdout);
    } else if (line.describe) {
      std::puts(describePipelines().dump().c_str());
    } else if (!line.describedRepository.empty()) {
      std::puts(
          describeModels(line.describedRepository, backend).dump().c_str());
    } else if (line.eventSocket) {
      EventSocket socket(*line.eventSocket);
      runEvents(line, readJob(line, backend), socket);
    } else {
      refuseOverlap(line.outputFolder, line.inputFolder);
      runJob(line, readJob(line, backend));
    }
  });
  if (!error) {
    return 0;
  }
  std::fprintf(stderr, "error: %s\n", Failure(error).message());
  return failureStatus;
}

}  // namespace triton_pipeline::detail
