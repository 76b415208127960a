#include "hosts/local/local_models.h"

#include "core/files.h"
#include "hosts/local/config_file.h"

namespace triton_pipeline::detail {

std::vector<std::string> modelsOf(
    const std::string& repository, std::string_view backend)
{
  std::vector<std::string> models;
  for (const std::string& name : listFolder(repository)) {
    const std::string path = concat({repository, "/", name, "/config.pbtxt"});
    const std::string named =
        fileExists(path) ? readConfigFile(path)["backend"].text() : "";
    // Triton also takes the backend from a folder named <model>.<backend>.
    const std::size_t dot = name.find('.');
    if (named.empty()
            ? dot != std::string::npos && name.substr(dot + 1) == backend
            : named == backend) {
      models.push_back(name);
    }
  }
  std::sort(models.begin(), models.end());
  return models;
}

RunnerOptions optionsFor(
    const std::string& repository, const std::string& model,
    std::int64_t version)
{
  RunnerOptions options;
  options.modelName = model;
  options.modelDirectory = concat({repository, "/", model});
  std::vector<std::int64_t> versions;
  for (const std::string& name : listFolder(options.modelDirectory)) {
    if (name.size() < 19 &&
        name.find_first_not_of("0123456789") == std::string::npos) {
      versions.push_back(std::stoll(name));
    }
  }
  if (versions.empty()) {
    versions.push_back(1);  // the build adds that folder
  }
  if (version < 0) {
    version = *std::max_element(versions.begin(), versions.end());
  } else if (std::count(versions.begin(), versions.end(), version) == 0) {
    raise(
        ErrorCode::NotFound,
        {options.modelDirectory, " has no version ", version});
  }
  options.modelVersion = version;
  return options;
}

}  // namespace triton_pipeline::detail
