// The config parameters that the runtime reads itself.
#pragma once

#include <triton_pipeline/parameters.h>

namespace triton_pipeline::detail {

struct Settings {
  std::string pipeline;
  bool joinRequests = false;
  bool allowResponseCache = false;
  bool exitOnFatal = false;
  bool reportCrashes = true;
  double maxRequestSeconds = 0;  // 0: no limit
  std::size_t maxOutputBytes = std::size_t{2} << 30U;
  std::size_t maxDeferredRequests = 1024;
  std::size_t maxSequences = 65536;
  std::string dumpFolder;
  std::string recordFolder;
  std::uint64_t recordOneIn = 100;     // 0: none by chance
  double recordSlowerThanSeconds = 0;  // 0: none for being slow
  std::uint64_t dumpLimitBytes = std::uint64_t{1} << 30U;

  std::vector<std::string> given;  // the keys above that the config has
};

// Throws for a value that does not parse.
Settings readSettings(const Parameters& parameters);

}  // namespace triton_pipeline::detail
