// ISOLATION none: the pipeline is in this library, and runs in the server.
#include <algorithm>

#include "crash/report.h"
#include "engine/threaded_engine.h"
#include "hosts/triton/launcher.h"
#include "hosts/triton/launchers/symbols.h"
#include "hosts/triton/process.h"

// The server's libstdc++ would take over its exceptions, and the first one
// would end the server.
#ifdef _LIBCPP_VERSION
#error \
    "libc++ cannot share Triton's process; configure with -DTRITON_PIPELINE_ISOLATION=process"
#endif

namespace triton_pipeline::detail {
namespace {

class InProcess final : public Launcher {
 public:
  Signature describe(const std::string& pipeline) override
  {
    return signatureOf(findRegistration(pipeline));
  }

  std::unique_ptr<Instance> start(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover) override
  {
    const Settings& settings = model.config().settings;
    if (settings.reportCrashes) {
      reportOurCrashes();
    }
    auto engine =
        std::make_unique<Engine>(model, std::move(name), device, makeMover);
    if (settings.maxRequestSeconds > 0) {
      return std::make_unique<ThreadedEngine>(std::move(engine));
    }
    return engine;
  }
};

}  // namespace

// It warns before the config is read, since a stale library may be why that
// fails.
std::unique_ptr<Launcher> makeLauncher(
    Host& host, const ModelIdentity& model, const std::string& folder)
{
  for (const std::string& warning : libraryWarnings(folder)) {
    host.log(
        LogLevel::Warning,
        asOneLine(concat({model.name, ": ", warning})).c_str());
  }
  requireOwnSymbols();
  showSymbolsToPlugins();
  return std::make_unique<InProcess>();
}

bool pipelinesUseCuda() noexcept
{
  return builtWithCuda();
}

bool pipelinesLoadInParallel()
{
  const std::vector<const Registration*> all = registrations();
  return std::all_of(all.begin(), all.end(), [](const Registration* each) {
    return each->parallelLoading;
  });
}

}  // namespace triton_pipeline::detail
