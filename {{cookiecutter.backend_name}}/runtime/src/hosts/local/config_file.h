// Reads a config.pbtxt where there is no Triton to do it.
#pragma once

#include "core/json.h"

namespace triton_pipeline::detail {

// Protobuf's text format, as the JSON that Triton makes of a model's config,
// but with only the fields that the text has. Throws with the line of a fault.
Json parseConfigText(std::string_view text);

// The same, with the path in its errors.
Json readConfigFile(const std::string& path);

}  // namespace triton_pipeline::detail
