#include "hosts/triton/overrides.h"

namespace triton_pipeline::detail {

std::vector<std::string> overrideParameters(Json& config, const Json& flags)
{
  constexpr std::string_view kTritonsOwn =
      " auto-complete-config backend-directory default-max-batch-size"
      " min-compute-capability ";
  const std::string prefix = config["name"].text() + ":";
  const Json stored = config["parameters"];
  Json given;
  for (const std::string& key : flags.keys()) {
    const bool forAll =
        (key.find(':') == std::string::npos || stored[key].exists()) &&
        key.rfind("model-load-gpu-limit", 0) != 0 &&
        kTritonsOwn.find(concat({" ", key, " "})) == std::string_view::npos;
    if (key.rfind(prefix, 0) == 0) {
      given.set(key.substr(prefix.size()), flags[key]);
    } else if (forAll && !flags[prefix + key].exists()) {
      given.set(key, flags[key]);
    }
  }

  std::vector<std::string> origins;
  for (const std::string& key : given.keys()) {
    config.at("parameters").at(key).set("string_value", given[key]);
    origins.push_back(concat(
        {"the parameter ", key, "=", given[key].text(),
         " from --backend-config",
         stored[key].exists() ? ", which overrides config.pbtxt" : ""}));
  }
  // Unlike a flag's, these values are not in the server's log anyway.
  std::string others;
  for (const std::string& key : stored.keys()) {
    if (!given[key].exists()) {
      addToList(others, {key});
    }
  }
  if (!others.empty()) {
    origins.push_back("these parameters from config.pbtxt: " + others);
  }
  return origins;
}

}  // namespace triton_pipeline::detail
