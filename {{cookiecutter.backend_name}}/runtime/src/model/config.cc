#include "model/config.h"

#include <algorithm>

#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

constexpr const char* kHowToSync =
    "; change one of them, or run `dev config --write`";

Shape shapeFrom(const Json& dims)
{
  Shape shape;
  for (const Json& dim : dims.items()) {
    shape.append(dim.integer());
  }
  return shape;
}

std::string wireName(const std::string& configType)
{
  for (const TypeInfo& info : kTypes) {
    if (configType == info.config) {
      return info.wire;
    }
  }
  return configType;
}

void compareTensor(const Json& entry, Port& port, const char* role)
{
  const bool reshaped = entry["reshape"].exists();
  const Shape configured = shapeFrom(entry["dims"]);
  const Shape served =
      reshaped ? shapeFrom(entry["reshape"]["shape"]) : configured;
  const std::string type = wireName(entry["data_type"].text());
  const bool sameDims = fits(served, 0, port.dims) ||
                        (port.dims.rank() == 0 && served == Shape{1});
  if (type != nameOf(port.type) || !sameDims) {
    raise(
        {role, " \"", port.name, "\": the pipeline declares ", port.type, " ",
         port.dims, ", config.pbtxt says ", type, " ", served,
         reshaped ? " after its reshape" : "",
         port.batched ? " (both without the batch dim)" : "", kHowToSync});
  }
  if (entry["optional"].isTrue() != port.optional) {
    raise(
        {role, " \"", port.name, "\": the pipeline declares it ",
         port.optional ? "optional, config.pbtxt lacks `optional: true`"
                       : "required, config.pbtxt says `optional: true`",
         kHowToSync});
  }
  for (const char* flag : {"is_shape_tensor", "is_non_linear_format_io"}) {
    if (entry[flag].isTrue()) {
      raise(
          {role, " \"", port.name, "\": ", flag, " is TensorRT's; remove it"});
    }
  }
  port.served = served;
  port.configured = configured;
}

bool matchTensors(
    Json& config, const char* role, std::vector<Port>& ports, bool mayComplete)
{
  Json entries = config[role];
  std::vector<bool> configured(ports.size());
  for (const Json& entry : entries.items()) {
    const std::string& name = entry["name"].text();
    const Port* port = findPort(ports, name);
    if (port == nullptr) {
      raise(
          {role, " \"", name,
           "\" is in config.pbtxt, but the pipeline declares only ",
           listNames(ports), kHowToSync});
    }
    compareTensor(entry, ports[port->index], role);
    configured[port->index] = true;
  }
  bool added = false;
  for (const Port& port : ports) {
    if (configured[port.index]) {
      continue;
    }
    if (!mayComplete) {
      raise(
          {role, " \"", port.name,
           "\" is not in config.pbtxt, and the server may not complete it; "
           "add ",
           role, " { name: \"", port.name,
           "\" data_type: ", infoOf(port.type).config, " dims: ", port.served,
           port.optional ? " optional: true }" : " }"});
    }
    Json entry = configEntry(port, port.served);
    if (port.optional) {
      entry.set("optional", Json::boolean(true));
    }
    entries.push(std::move(entry));
    added = true;
  }
  config.set(role, std::move(entries));
  return added;
}

void checkBatching(std::int64_t maxBatchSize, bool declared)
{
  if (declared && maxBatchSize <= 0) {
    raise(
        {"the pipeline's tensors have tp::Batch, but config.pbtxt says "
         "max_batch_size: ",
         maxBatchSize,
         "; set max_batch_size above 0, or remove tp::Batch from every "
         "tensor"});
  }
  if (!declared && maxBatchSize > 0) {
    raise(
        {"config.pbtxt says max_batch_size: ", maxBatchSize,
         ", but the pipeline's tensors have no batch dim; put tp::Batch first "
         "in "
         "every tensor's dims, as in tp::Input<float, tp::Batch, 3>, or set "
         "max_batch_size: 0"});
  }
}

void refuseUnsupported(const Json& config, const Settings& settings)
{
  for (const char* field : {"batch_input", "batch_output"}) {
    if (!config[field].items().empty()) {
      raise(
          {field,
           " is not supported; remove it, and override runBatch, which sees "
           "each "
           "request with its own shapes"});
    }
  }
  if (!config["sequence_batching"]["state"].items().empty()) {
    raise(
        {"sequence_batching.state is not supported; remove it, and keep the "
         "state in request().sequence().state<T>()"});
  }
  if (config["response_cache"]["enable"].isTrue() &&
      !settings.allowResponseCache) {
    raise(
        {"response_cache is refused, because Triton's cache replays a failed "
         "request as a success and ignores shapes and parameters; remove it, "
         "or "
         "accept that with: parameters { key: \"allow_response_cache\" value { "
         "string_value: \"true\" } }"});
  }
}

Parameters configParameters(const Json& config)
{
  Parameters parameters;
  const Json& all = config["parameters"];
  for (const std::string& key : all.keys()) {
    parameters.emplace_back(key, all[key]["string_value"].text());
  }
  return parameters;
}

SequencePolicy sequencePolicy(const Json& batching, std::size_t maxBatchSize)
{
  // "Never" is often written as the largest integer, which no clock can add.
  const auto duration = [](const Json& value, std::int64_t fallback) {
    constexpr std::int64_t kTenYears = 315'360'000'000'000;
    const std::int64_t given = value.integer();
    return std::chrono::microseconds(
        given == 0 ? fallback
                   : (given < 0 ? kTenYears : std::min(given, kTenYears)));
  };
  const Json& oldest = batching["oldest"];
  const Json& strategy = oldest.exists() ? oldest : batching["direct"];
  SequencePolicy policy;
  policy.idle = duration(batching["max_sequence_idle_microseconds"], 1'000'000);
  policy.queueDelay = duration(strategy["max_queue_delay_microseconds"], 0);
  policy.slots = std::max(
      maxBatchSize,
      static_cast<std::size_t>(oldest["max_candidate_sequences"].integer()));
  policy.iterative = batching["iterative_sequence"].isTrue();
  return policy;
}

}  // namespace

std::string pipelineNamedIn(const Json& config)
{
  return config["parameters"]["pipeline"]["string_value"].text();
}

ModelConfig readConfig(
    ModelIdentity identity, Json json, Signature signature, bool mayComplete)
{
  ModelConfig config;
  static_cast<ModelIdentity&>(config) = std::move(identity);
  config.parameters = configParameters(json);
  config.settings = readSettings(config.parameters);

  const std::int64_t maxBatchSize = json["max_batch_size"].integer();
  checkBatching(maxBatchSize, signature.batched);
  config.maxBatchSize =
      static_cast<std::size_t>(std::max<std::int64_t>(maxBatchSize, 0));
  refuseUnsupported(json, config.settings);
  const bool addedInputs =
      matchTensors(json, "input", signature.inputs, mayComplete);
  const bool addedOutputs =
      matchTensors(json, "output", signature.outputs, mayComplete);
  config.completed = addedInputs || addedOutputs;
  config.signature = std::move(signature);

  for (const Json& input : json["input"].items()) {
    config.ragged = config.ragged || input["allow_ragged_batch"].isTrue();
  }
  const auto pinned = [&json](const char* field) {
    const Json& setting = json["optimization"][field];
    return !setting.exists() || setting["enable"].isTrue();
  };
  config.pinning = {
      pinned("input_pinned_memory"), pinned("output_pinned_memory")};
  config.dynamicBatching = json["dynamic_batching"].exists();
  config.streams = json["model_transaction_policy"]["decoupled"].isTrue();
  if (json["sequence_batching"].exists()) {
    config.sequences =
        sequencePolicy(json["sequence_batching"], config.maxBatchSize);
  }
  config.json = json.dump();
  return config;
}

}  // namespace triton_pipeline::detail
