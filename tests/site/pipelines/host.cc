// Answers with what a linked library says, or else the plugin that the config
// or the request names.
#include <dlfcn.h>
#include <triton_pipeline/pipeline.h>

extern "C" int linkedValue();

namespace geometry {

int layers()
{
  return 7;
}

}  // namespace geometry

namespace {

int askPlugin(const std::string& name, int binding)
{
  void* plugin = dlopen(name.c_str(), binding);
  if (plugin == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread
    throw triton_pipeline::Error(dlerror());
  }
  return reinterpret_cast<int (*)()>(dlsym(plugin, "plugged"))();
}

class Host : public triton_pipeline::BaseCustomBackend {
 public:
  void initializePipeline() override
  {
    if (context().hasParameter("plugin")) {
      askPlugin(context().parameter<std::string>("plugin"), RTLD_NOW);
    }
  }

  std::vector<int> runPipeline(std::vector<int> /*inputs*/) override
  {
    const auto plugin = request().parameter<std::string>("plugin", "");
    return {plugin.empty() ? linkedValue() : askPlugin(plugin, RTLD_LAZY)};
  }
};

}  // namespace

TRITON_PIPELINE(Host)
