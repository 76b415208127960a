// ISOLATION process: this library is a proxy, with none of the pipeline's code.
#include "core/files.h"
#include "hosts/process/proxy/supervisor.h"
#include "hosts/triton/launcher.h"

namespace triton_pipeline::detail {

// The build writes these.
extern const char* const kBackendName;
extern const bool kUsesCuda;

namespace {

// Where Triton looks for the library, but at each load, so a reload finds new
// code.
std::string findWorker(const ModelIdentity& model, const std::string& folder)
{
  const std::string name = concat({"/triton_", kBackendName, "_worker"});
  for (const std::string& place :
       {concat({model.directory, "/", model.version}), model.directory}) {
    if (fileExists(place + name)) {
      return place + name;
    }
  }
  return folder + name;
}

class InWorkers final : public Launcher {
 public:
  explicit InWorkers(std::string path) : program_(std::move(path)) {}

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
  return std::make_unique<InWorkers>(findWorker(model, folder));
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
