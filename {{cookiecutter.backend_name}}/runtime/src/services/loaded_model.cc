#include "services/loaded_model.h"

#include <algorithm>

#include "core/failure.h"
#include "core/types.h"
#include "services/dumper.h"

namespace triton_pipeline::detail {
namespace {

Labels labelsOf(const ModelConfig& config)
{
  Labels labels{
      {"model", config.name}, {"version", std::to_string(config.version)}};
  if (!config.space.empty()) {
    labels.push_back({"namespace", config.space});
  }
  return labels;
}

}  // namespace

LoadedModel::LoadedModel(Host& host, ModelConfig config)
    : host_(host),
      config_(std::move(config)),
      read_(config_.parameters.size()),
      metrics_(host, labelsOf(config_))
{
  const Settings& settings = config_.settings;
  for (const std::string& key : settings.given) {
    findParameter(key);
  }
  if (!settings.dumpFolder.empty()) {
    dumper_ = std::make_unique<Dumper>(*this);
  }
  decideJoining();
}

void LoadedModel::decideJoining()
{
  const Signature& signature = config_.signature;
  joins_ = signature.batched && config_.settings.joinRequests;
  if (signature.takesBatches) {
    const auto open = std::find_if(
        signature.inputs.begin(), signature.inputs.end(),
        [](const Port& input) { return !product(input.served); });
    if (open != signature.inputs.end() &&
        (config_.dynamicBatching || config_.sequences) && !config_.ragged) {
      log(LogLevel::Warning,
          {"Triton batches only requests of one shape; for runBatch to get "
           "different lengths together, add allow_ragged_batch: true to input "
           "\"",
           open->name, "\" in config.pbtxt"});
    }
  } else if (
      config_.streams || config_.sequences || signature.defers ||
      (config_.ragged && !signature.flattens)) {
    stopJoining(
        {"joining does not work for streams, sequences, a "
         "tp::DeferringPipeline, or ragged inputs with no batch_input or "
         "batch_output; override runBatch to get a batch at once"});
  } else if (
      config_.dynamicBatching && !signature.flattens &&
      findIn(config_.parameters, "join_requests") == nullptr) {
    log(LogLevel::Info,
        {"each request gets a call of its own. If the pipeline treats each row "
         "on its own, a batch can share one: parameters { key: "
         "\"join_requests\" value { string_value: \"true\" } }"});
  }
}

void LoadedModel::stopJoining(Pieces why) noexcept
{
  if (joins_.exchange(false)) {
    attempt([&] {
      log(LogLevel::Warning, {"requests are not joined: ", concat(why)});
    });
  }
}

LoadedModel::~LoadedModel() = default;

const Parameter* LoadedModel::findParameter(std::string_view key) const noexcept
{
  for (std::size_t i = 0; i < read_.size(); ++i) {
    if (config_.parameters[i].key() == key) {
      read_[i].store(true, std::memory_order_relaxed);
    }
  }
  return findIn(config_.parameters, key);
}

void LoadedModel::reportUnreadParameters() noexcept
{
  if (reported_.exchange(true)) {
    return;
  }
  for (std::size_t i = 0; i < read_.size(); ++i) {
    if (!read_[i]) {
      log(LogLevel::Warning,
          {"parameter \"", config_.parameters[i].key(),
           "\" is set, but the pipeline has not read it; is it misspelt?"});
    }
  }
}

void LoadedModel::log(LogLevel level, Pieces line) const noexcept
{
  attempt([&] {
    host_.log(
        level, asOneLine(concat({config_.name, ": ", concat(line)})).c_str());
  });
}

}  // namespace triton_pipeline::detail
