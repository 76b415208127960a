#include "model/settings.h"

#include <algorithm>

#include "core/text.h"

namespace triton_pipeline::detail {

Settings readSettings(const Parameters& parameters)
{
  Settings settings;
  const auto read = [&](const char* key, auto& setting) {
    if (const Parameter* given = findIn(parameters, key)) {
      setting = given->as<std::decay_t<decltype(setting)>>();
      settings.given.push_back(given->key());
    }
  };
  read("pipeline", settings.pipeline);
  read("join_requests", settings.joinRequests);
  read("allow_response_cache", settings.allowResponseCache);
  read("exit_on_fatal", settings.exitOnFatal);
  read("report_crashes", settings.reportCrashes);
  read("max_request_seconds", settings.maxRequestSeconds);
  read("max_output_bytes", settings.maxOutputBytes);
  read("max_deferred_requests", settings.maxDeferredRequests);
  read("max_sequences", settings.maxSequences);
  read("dump_failed_requests", settings.dumpFolder);
  read("dump_limit_bytes", settings.dumpLimitBytes);
  read("record_requests", settings.recordFolder);
  read("record_one_in", settings.recordOneIn);
  read("record_slower_than_seconds", settings.recordSlowerThanSeconds);
  constexpr double kYear = 365 * 24 * 3600;
  for (const char* key :
       {"max_request_seconds", "record_slower_than_seconds"}) {
    const Parameter* given = findIn(parameters, key);
    if (given != nullptr && !(given->as<double>() >= 0)) {
      refuse(
          {"parameter \"", key,
           "\": expected a number above 0, or 0 for no limit"});
    }
  }
  settings.maxRequestSeconds = std::min(settings.maxRequestSeconds, kYear);
  return settings;
}

}  // namespace triton_pipeline::detail
