#include "model/settings.h"

namespace triton_pipeline::detail {
namespace {

template <typename T>
void assignSetting(T& setting, const Parameter& parameter)
{
  setting = parameter.as<T>();
}

template <typename T>
void assignSetting(std::optional<T>& setting, const Parameter& parameter)
{
  setting = parameter.as<T>();
}

}  // namespace

Settings readSettings(const Parameters& parameters)
{
  Settings settings;
  const auto read = [&](const char* key, auto& setting) {
    if (const Parameter* given = findIn(parameters, key)) {
      assignSetting(setting, *given);
      settings.given.push_back(given->key());
    }
  };
  read("pipeline", settings.pipeline);
  read("join_requests", settings.joinRequests);
  read("allow_response_cache", settings.allowResponseCache);
  read("exit_on_fatal", settings.exitOnFatal);
  read("max_output_bytes", settings.maxOutputBytes);
  read("max_deferred_requests", settings.maxDeferredRequests);
  read("max_sequences", settings.maxSequences);
  read("dump_failed_requests", settings.dumpFolder);
  read("dump_limit_bytes", settings.dumpLimitBytes);
  return settings;
}

}  // namespace triton_pipeline::detail
