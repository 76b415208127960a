#pragma once

#include <optional>
#include <string>
#include <string_view>

// Parses `input` with the parser that $PARSER names: json, bytes, npy or
// protocol. Gives it written out again, or nothing if it was refused. Aborts
// where a round trip changes it. It writes files in the current folder.
std::optional<std::string> rewritten(std::string_view input);

namespace triton_pipeline::detail {

// Whether the proxy takes these messages from a worker.
bool believesWorker(std::string_view input);

}  // namespace triton_pipeline::detail
