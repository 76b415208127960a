// ISOLATION none: the pipeline is in this library, and runs in the server.
#include <fcntl.h>

#include <algorithm>
#include <list>

#include "core/descriptor.h"
#include "core/files.h"
#include "crash/report.h"
#include "engine/threaded_engine.h"
#include "hosts/triton/builds.h"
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

// Triton never reloads a library, so the old code would answer.
void requireLoadedBuild(const std::string& folder)
{
  const std::vector<std::string> own = ownLibraries();
  const std::string backend = libraryPath();
  forEachLoadedObject([&](const dl_phdr_info& object) {
    const std::string name = object.dlpi_name;
    // The loader takes any library of the same name for the one beside ours.
    const std::string beside =
        folder + name.substr(std::min(name.rfind('/'), name.size()));
    const std::string path = fileExists(beside) ? beside : name;
    if (std::count(own.begin(), own.end(), name) > 0 &&
        !isBuildOf(object, path)) {
      raise(
          {path,
           " has been rebuilt, but Triton never reloads a library, so the old "
           "code would answer; restart the server",
           name == backend
               ? ", or leave that file as it was and put the new one in a new "
                 "version folder of the model"
               : "",
           ". With isolation=process, a reload runs the new code"});
    }
  });
}

// The models that run this library's code, and so share its statics.
struct LoadedModels {
  std::mutex mutex;
  std::list<std::string> names;
};

// Never destroyed: a model may still be unloading as the process exits.
LoadedModels& loadedModels()
{
  static auto* const lasting = new LoadedModels;
  return *lasting;
}

class InProcess final : public Launcher {
 public:
  InProcess(const ModelIdentity& model, const std::string& folder)
      : library_(libraryFileIn(folder))
  {
    std::list<std::string> own{
        concat({model.name, " version ", model.version})};
    entry_ = own.begin();
    LoadedModels& loaded = loadedModels();
    const std::lock_guard lock(loaded.mutex);
    loaded.names.splice(loaded.names.end(), own);
  }

  ~InProcess() override
  {
    const std::lock_guard lock(loadedModels().mutex);
    loadedModels().names.erase(entry_);
  }

  std::string buildId() const override
  {
    const Descriptor file(open(library_.c_str(), O_RDONLY | O_CLOEXEC));
    return inHex(buildIdOf(file.number()));
  }

  Signature describe(const std::string& pipeline) override
  {
    return signatureOf(findRegistration(pipeline));
  }

  std::unique_ptr<Instance> start(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover) override
  {
    warnOfSharedStatics(model);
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

 private:
  void warnOfSharedStatics(const LoadedModel& model)
  {
    const std::lock_guard lock(loadedModels().mutex);
    const std::list<std::string>& names = loadedModels().names;
    const std::string& other =
        entry_ == names.begin() ? names.back() : names.front();
    ++instances_;
    if (instances_ == 2 || (instances_ == 1 && names.size() > 1)) {
      model.log(
          LogLevel::Warning,
          {instances_ == 2 ? "its instances" : "it and model " + other,
           " run in the server's process, and share the pipeline's statics and "
           "globals; unless that code is thread-safe, build with "
           "-DTRITON_PIPELINE_ISOLATION=process"});
    }
  }

  const std::string library_;
  std::list<std::string>::iterator entry_;
  std::size_t instances_ = 0;
};

}  // namespace

std::unique_ptr<Launcher> makeLauncher(
    Host& host, const ModelIdentity& model, const std::string& folder)
{
  requireLoadedBuild(folder);
  if (const std::string copies = otherCopiesOfLibrary(); !copies.empty()) {
    const std::string warning = concat(
        {model.name,
         ": this server has two copies of the backend, each with its own "
         "statics and tp::Scope::Process objects: ",
         libraryPath(), " and ", copies,
         "; to share them, make the files links to one (cp -a keeps that), or "
         "keep the only one in the server's backends folder"});
    host.log(LogLevel::Warning, asOneLine(warning).c_str());
  }
  requireOwnSymbols();
  showSymbolsToPlugins();
  return std::make_unique<InProcess>(model, folder);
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
