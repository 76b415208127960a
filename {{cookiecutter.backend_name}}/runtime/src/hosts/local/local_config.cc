#include "hosts/local/local_config.h"

#include "core/files.h"
#include "core/text.h"
#include "hosts/local/config_file.h"

namespace triton_pipeline::detail {
namespace {

// Null where there is none.
Json storedConfig(const RunnerOptions& options)
{
  if (!options.configJson.empty()) {
    return Json::parse(options.configJson);
  }
  const bool named = !options.configFile.empty();
  const std::string path =
      named ? options.configFile : options.modelDirectory + "/config.pbtxt";
  return named || fileExists(path) ? readConfigFile(path) : Json();
}

LocalConfig configure(
    const RunnerOptions& options, Json json, Signature signature)
{
  LocalConfig local;
  local.limitsRows = json.exists() || options.maxBatchSize > 0;
  const bool isEngine = signature.inputs.empty() && signature.outputs.empty();
  const bool batched =
      isEngine ? json["max_batch_size"].integer() > 0 : signature.batched;
  if (batched && (options.maxBatchSize > 0 || !json.exists())) {
    const std::size_t rows = std::max<std::size_t>(options.maxBatchSize, 1);
    json.set("max_batch_size", {Json::Kind::Number, concat({rows})});
  }
  json.set("max_batch_size", Json::number(json["max_batch_size"].integer()));
  if (!json["name"].exists()) {
    json.set("name", Json::string(options.modelName));
  }
  if (!json["parameters"].exists()) {
    json.set("parameters", Json(Json::Kind::Object));
  }
  for (const Parameter& parameter : options.parameters) {
    json.at("parameters")
        .at(parameter.key())
        .set("string_value", Json::string(parameter.text()));
  }
  local.model = readConfig(
      {options.modelName, options.modelVersion, options.modelDirectory, {}},
      std::move(json), std::move(signature), true);

  // What suits production would get in the way of a test or a debugger.
  Settings& settings = local.model.settings;
  const Settings asked = readSettings(options.parameters);
  settings.dumpFolder = asked.dumpFolder;
  settings.exitOnFatal = asked.exitOnFatal;
  settings.maxRequestSeconds = asked.maxRequestSeconds;
  if (local.model.sequences) {
    local.model.sequences->idle.reset();
  }
  return local;
}

}  // namespace

LocalConfig localConfig(const RunnerOptions& options)
{
  Json json = storedConfig(options);
  const std::string configured = pipelineNamedIn(json);
  std::string chosen = options.pipeline.empty()
                           ? readSettings(options.parameters).pipeline
                           : options.pipeline;
  if (chosen.empty()) {
    chosen = configured;
  }
  const Signature signature = signatureOf(findRegistration(chosen));
  if (!configured.empty() && configured != chosen) {
    return configure(options, {}, signature);
  }
  // One that was saved earlier, or that names none of several pipelines, may
  // well be for other tensors.
  const bool doubtful = !options.configJson.empty() ||
                        (configured.empty() && registrations().size() > 1);
  try {
    return configure(options, json, signature);
  } catch (const Error& error) {
    const bool needsConfig =
        signature.inputs.empty() || signature.outputs.empty();
    if (!json.exists() || !doubtful || needsConfig) {
      throw;
    }
    LocalConfig bare = configure(options, {}, signature);
    bare.warning = concat(
        {"running with no config, since it does not fit: ", error.what()});
    return bare;
  }
}

}  // namespace triton_pipeline::detail
