#include "model/config.h"

#include <algorithm>

#include "core/text.h"
#include "model/matching.h"

namespace triton_pipeline::detail {
namespace {

void refuseUnsupported(const Json& config, const Settings& settings)
{
  if (config["response_cache"]["enable"].isTrue() &&
      !settings.allowResponseCache) {
    raise(
        {"response_cache is refused, because Triton's cache replays a failed "
         "request as a success and ignores shapes and parameters; remove it, "
         "or accept that with: parameters { key: \"allow_response_cache\" "
         "value { string_value: \"true\" } }"});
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
  config.maxBatchSize =
      static_cast<std::size_t>(std::max<std::int64_t>(maxBatchSize, 0));
  refuseUnsupported(json, config.settings);
  config.completed =
      matchTensors(json, signature, config.directory, mayComplete);
  config.signature = std::move(signature);
  if (findIn(config.parameters, "join_requests") == nullptr) {
    config.settings.joinRequests = config.signature.flattens;
  }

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
