#include "services/loaded_model.h"

#include "core/failure.h"
#include "core/types.h"
#include "replay/dumper.h"

namespace triton_pipeline::detail {
namespace {

Labels labelsOf(const ModelSetup& setup)
{
  Labels labels{
      {"model", setup.name}, {"version", std::to_string(setup.version)}};
  if (!setup.space.empty()) {
    labels.push_back({"namespace", setup.space});
  }
  return labels;
}

const Port* firstOpen(const std::vector<Port>& ports, Shape Port::* dims)
{
  for (const Port& port : ports) {
    if (!product(port.*dims)) {
      return &port;
    }
  }
  return nullptr;
}

}  // namespace

LoadedModel::LoadedModel(Host& host, ModelSetup setup)
    : host_(host),
      setup_(std::move(setup)),
      read_(setup_.parameters.size()),
      metrics_(host, labelsOf(setup_))
{
  // Whoever made the setup has acted on these two.
  findParameter("pipeline");
  findParameter("allow_response_cache");

  Settings& s = settings_;
  if (const Parameter* join = findParameter("join_requests")) {
    s.joinRequests = join->as<bool>();
  }
  s.exitOnFatal = parameter("exit_on_fatal", s.exitOnFatal);
  s.maxOutputBytes = parameter("max_output_bytes", s.maxOutputBytes);
  s.maxDeferredRequests =
      parameter("max_deferred_requests", s.maxDeferredRequests);
  s.maxSequences = parameter("max_sequences", s.maxSequences);

  const std::string dumps = parameter("dump_failed_requests", "");
  const auto limit = parameter("dump_limit_bytes", std::uint64_t{1} << 30U);
  if (!dumps.empty()) {
    dumper_ = std::make_unique<Dumper>(*this, dumps, limit);
  }
  decideJoining();
}

void LoadedModel::decideJoining()
{
  const Signature& signature = setup_.signature;
  if (signature.registration->takesBatches) {
    const Port* open = firstOpen(signature.inputs, &Port::served);
    if (open != nullptr && setup_.dynamicBatching && !setup_.ragged) {
      log(LogLevel::Warning,
          {"Triton batches only requests of one shape; for runBatch to get "
           "different lengths together, add allow_ragged_batch: true to input "
           "\"",
           open->name, "\" in config.pbtxt"});
    }
    return;
  }
  joins_ = signature.batched && settings_.joinRequests.value_or(true);
  const Port* open = firstOpen(signature.outputs, &Port::dims);
  if (setup_.streams || setup_.sequences || setup_.ragged) {
    stopJoining(
        {"streams, sequences and ragged inputs never are; override runBatch to "
         "get a batch at once"});
  } else if (open != nullptr && !settings_.joinRequests) {
    stopJoining(
        {"output \"", open->name,
         "\" has an open dim, so one client's rows could reach another. If the "
         "pipeline treats each row on its own, opt in with: parameters { key: "
         "\"join_requests\" value { string_value: \"true\" } }"});
  }
}

void LoadedModel::stopJoining(Pieces why) noexcept
{
  if (joins_.exchange(false)) {
    attempt([&] {
      log(LogLevel::Info, {"requests are not joined: ", concat(why)});
    });
  }
}

LoadedModel::~LoadedModel() = default;

const Parameter* LoadedModel::findParameter(std::string_view key) const noexcept
{
  for (std::size_t i = 0; i < read_.size(); ++i) {
    if (setup_.parameters[i].key() == key) {
      read_[i].store(true, std::memory_order_relaxed);
    }
  }
  return findIn(setup_.parameters, key);
}

void LoadedModel::reportUnreadParameters() noexcept
{
  if (reported_.load(std::memory_order_relaxed) || reported_.exchange(true)) {
    return;
  }
  for (std::size_t i = 0; i < read_.size(); ++i) {
    if (!read_[i]) {
      log(LogLevel::Warning,
          {"parameter \"", setup_.parameters[i].key(),
           "\" is set, but the pipeline has not read it; is it misspelt?"});
    }
  }
}

void LoadedModel::log(LogLevel level, Pieces line) const noexcept
{
  attempt([&] {
    host_.log(
        level, asOneLine(concat({setup_.name, ": ", concat(line)})).c_str());
  });
}

}  // namespace triton_pipeline::detail
