#include "tools/arguments.h"

#include "core/text.h"

namespace triton_pipeline::detail {

const char* const kUsage = R"(usage: run_pipeline INPUT_DIR [options]

Runs the pipeline with no server. INPUT_DIR holds <input name>.npy files, or is
a request saved by dump_failed_requests. The options win over the model's
config.pbtxt, or over the config that was saved with the request.

  -o, --output DIR       for the outputs and timings.json (default: outputs)
  --param KEY=VALUE      a config parameter; may be repeated
  --request-param K=V    a request parameter; may be repeated
  --repeat N             run the request N times
  --pipeline CLASS       where the program has several
  --model-dir DIR        the model's folder (default: the one in the
                         model_repository that was built with this program)
  --config FILE          in place of its config.pbtxt
  --model-version N      the version whose folder holds its files (default: 1)
  --device N             the GPU to use; -1 for none
  --stream               as for a decoupled model: each response gets a folder
  --sequence             run the request as a whole sequence
  --verbose              print log().verbose lines
  --report-crashes       print a crash's stack, as a worker does
  --describe             print the declared tensors as JSON, and exit
  --describe-models DIR  the same as clients see them, for a model repository

For `dev run` and `dev check`:
  --events FD            an instance takes events from it; may be repeated
  --quiet                keep and print no timings
  --calls FD             calls to the models that --callee NAME lists go there
)";

namespace {

Parameter keyAndValue(std::string_view option, std::string_view text)
{
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) {
    refuse({option, " takes KEY=VALUE, as in cut=0.5; got \"", text, "\""});
  }
  return {text.substr(0, equals), text.substr(equals + 1)};
}

bool* flagFor(std::string_view word, CommandLine& line)
{
  const std::pair<const char*, bool*> flags[] = {
      {"-h", &line.help},           {"--help", &line.help},
      {"--stream", &line.stream},   {"--sequence", &line.sequence},
      {"--verbose", &line.verbose}, {"--describe", &line.describe},
      {"--quiet", &line.quiet},     {"--report-crashes", &line.reportCrashes}};
  for (const auto& [name, flag] : flags) {
    if (word == name) {
      return flag;
    }
  }
  return nullptr;
}

template <typename Value>
void setOption(std::string_view option, Value value, CommandLine& line)
{
  if (option == "-o" || option == "--output") {
    line.outputFolder = value();
  } else if (option == "--param") {
    line.parameters.push_back(keyAndValue(option, value()));
  } else if (option == "--request-param") {
    line.requestParameters.push_back(keyAndValue(option, value()));
  } else if (option == "--repeat") {
    line.repeat = Parameter(option, value()).as<std::uint32_t>();
  } else if (option == "--pipeline") {
    line.pipeline = value();
  } else if (option == "--model-dir") {
    line.modelFolder = value();
  } else if (option == "--config") {
    line.configFile = value();
  } else if (option == "--model-version") {
    line.modelVersion = Parameter(option, value()).as<std::int64_t>();
  } else if (option == "--device") {
    line.device = Parameter(option, value()).as<int>();
  } else if (option == "--describe-models") {
    line.describedRepository = value();
  } else if (option == "--events") {
    line.eventSockets.push_back(Parameter(option, value()).as<int>());
  } else if (option == "--calls") {
    line.callSocket = Parameter(option, value()).as<int>();
  } else if (option == "--callee") {
    line.callees.emplace_back(value());
  } else {
    refuse({"there is no option ", option, "; --help lists them"});
  }
}

}  // namespace

CommandLine parseCommandLine(int count, char** words)
{
  CommandLine line;
  for (int i = 1; i < count; ++i) {
    const std::string_view word = words[i];
    if (bool* flag = flagFor(word, line)) {
      *flag = true;
    } else if (word.substr(0, 1) == "-") {
      const std::size_t equals = word.find('=');
      const auto value = [&]() -> std::string_view {
        if (equals != std::string_view::npos) {
          return word.substr(equals + 1);
        }
        if (++i == count) {
          refuse({word, " needs a value"});
        }
        return words[i];
      };
      setOption(word.substr(0, equals), value, line);
    } else if (line.inputFolder.empty()) {
      line.inputFolder = word;
    } else {
      refuse({"give one INPUT_DIR; got ", line.inputFolder, " and ", word});
    }
  }
  if (line.inputFolder.empty() && line.eventSockets.empty() && !line.help &&
      !line.describe && line.describedRepository.empty()) {
    refuse({"give the folder that holds the inputs; --help says more"});
  }
  if (line.repeat == 0) {
    refuse({"--repeat takes 1 or more"});
  }
  return line;
}

}  // namespace triton_pipeline::detail
