// --backend-config=BACKEND,KEY=VALUE sets a parameter for all of a backend's
// models, and BACKEND,MODEL:KEY=VALUE for one.
#pragma once

#include "core/json.h"

namespace triton_pipeline::detail {

// Puts the flags' values in the config. Gives lines for the log that say where
// each parameter came from.
std::vector<std::string> overrideParameters(Json& config, const Json& flags);

}  // namespace triton_pipeline::detail
