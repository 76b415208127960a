#include "tools/program.h"

#include <fcntl.h>

#include <cstdio>

#include "core/failure.h"
#include "core/text.h"
#include "crash/report.h"
#include "tools/describe.h"
#include "tools/events.h"
#include "tools/job.h"
#include "tools/output_folder.h"
#include "tools/timings.h"

namespace triton_pipeline::detail {
namespace {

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
  std::vector<Result> results;
  for (std::size_t i = 0; i < line.repeat; ++i) {
    results.clear();
    runs.push_back(secondsFor([&] {
      results = job.stream ? runner->stream(job.inputs, job.call)
                           : std::vector{runner->run(job.inputs, job.call)};
    }));
  }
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
    if (line.reportCrashes) {
      reportAllCrashes(open("/dev/null", O_WRONLY | O_CLOEXEC));
    }
    if (line.help) {
      std::fputs(kUsage, stdout);
    } else if (line.describe) {
      std::puts(describePipelines().dump().c_str());
    } else if (!line.describedRepository.empty()) {
      std::puts(
          describeModels(line.describedRepository, backend).dump().c_str());
    } else if (!line.eventSockets.empty()) {
      runEvents(line, readJob(line, backend));
    } else {
      refuseOverlap(line.outputFolder, line.inputFolder);
      runJob(line, readJob(line, backend));
    }
  });
  allowExit();
  if (!error) {
    return 0;
  }
  std::fprintf(stderr, "error: %s\n", Failure(error).message());
  return failureStatus;
}

}  // namespace triton_pipeline::detail
