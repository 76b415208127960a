#include "services/loaded_model.h"

#include "core/failure.h"
#include "replay/dumper.h"

namespace triton_pipeline::detail {

LoadedModel::LoadedModel(Host& host, ModelSetup setup)
    : host_(host),
      setup_(std::move(setup)),
      read_(setup_.parameters.size()),
      metrics_(
          host,
          {{"model", setup_.name}, {"version", std::to_string(setup_.version)}})
{
  // Whoever made the setup has acted on these two.
  findParameter("pipeline");
  findParameter("allow_response_cache");

  Settings& s = settings_;
  s.joinRequests = parameter("join_requests", s.joinRequests);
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
    host_.log(level, concat({setup_.name, ": ", concat(line)}).c_str());
  });
}

}  // namespace triton_pipeline::detail
