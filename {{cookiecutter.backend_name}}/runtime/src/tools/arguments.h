// run_pipeline's command line.
#pragma once

#include <triton_pipeline/parameters.h>

#include <optional>
#include <string>

namespace triton_pipeline::detail {

extern const char* const kUsage;

struct CommandLine {
  bool help = false;
  bool describe = false;
  bool stream = false;
  bool sequence = false;
  bool verbose = false;
  bool quiet = false;
  bool reportCrashes = false;
  std::string describedRepository;
  std::string inputFolder;
  std::string outputFolder = "outputs";
  std::string modelFolder;
  std::string configFile;
  std::optional<std::int64_t> modelVersion;
  std::string pipeline;
  std::optional<int> device;
  std::vector<int> eventSockets;  // one for each instance
  std::optional<int> callSocket;
  std::vector<std::string> callees;
  std::size_t repeat = 1;
  Parameters parameters;
  Parameters requestParameters;
};

// Throws InvalidArgument.
CommandLine parseCommandLine(int count, char** words);

}  // namespace triton_pipeline::detail
