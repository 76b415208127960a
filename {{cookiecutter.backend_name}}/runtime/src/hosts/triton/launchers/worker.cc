// ISOLATION process: this library is a proxy, with none of the pipeline's code.
#include "core/files.h"
#include "hosts/process/proxy/supervisor.h"
#include "hosts/triton/builds.h"
#include "hosts/triton/launcher.h"
#include "hosts/triton/process.h"

namespace triton_pipeline::detail {

// The build writes these.
extern const char* const kBackendName;
extern const bool kUsesCuda;
extern const char kWorkerStamp[];  // a label, a NUL, and the worker's build id

namespace {

std::string workerIn(const std::string& folder)
{
  return concat({folder, "/triton_", kBackendName, "_worker"});
}

class InWorkers final : public Launcher {
 public:
  // The server keeps the first library that it loaded from `folder`. So that a
  // reload runs the new code, the worker is held to the file that is there now.
  explicit InWorkers(const std::string& folder) : program_(workerIn(folder))
  {
    const std::string library = libraryFileIn(folder);
    const std::string id = buildIdOf(program_.descriptor.number());
    const std::string stamp = std::string(kWorkerStamp) + '\0' + id;
    if (id.empty() || readFile(library).find(stamp) == std::string::npos) {
      raise(
          {program_.path, " and ", library,
           " are of different builds; copy both from one build"});
    }
  }

  std::string buildId() const override
  {
    return inHex(buildIdOf(program_.descriptor.number()));
  }

  Signature describe(const std::string& pipeline) override
  {
    return describeInWorker(program_, pipeline);
  }

  std::unique_ptr<Instance> start(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover) override
  {
    return std::make_unique<Supervisor>(
        program_, model, std::move(name), device, makeMover);
  }

 private:
  WorkerProgram program_;
};

}  // namespace

std::unique_ptr<Launcher> makeLauncher(
    Host& /*host*/, const ModelIdentity& model, const std::string& folder)
{
  // Triton looks for the library in these first, so a user may expect the same.
  for (const std::string& place :
       {concat({model.directory, "/", model.version}), model.directory}) {
    if (fileExists(libraryFileIn(place))) {
      break;
    }
    if (fileExists(workerIn(place))) {
      raise(
          {workerIn(place), " has no library beside it; copy ",
           libraryFileIn(place), " from the same build"});
    }
  }
  return std::make_unique<InWorkers>(folder);
}

bool pipelinesUseCuda() noexcept
{
  return kUsesCuda;
}

bool pipelinesLoadInParallel()
{
  return false;
}

}  // namespace triton_pipeline::detail
