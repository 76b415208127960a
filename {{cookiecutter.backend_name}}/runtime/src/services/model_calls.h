// A pipeline's calls to other models in its server.
#pragma once

#include <triton_pipeline/model.h>

namespace triton_pipeline::detail {

class Environment;

// With no `parent`, a call belongs to the request that its thread is running.
Model modelInServer(
    Environment& caller, RequestRef parent, std::string_view name,
    std::int64_t version);

}  // namespace triton_pipeline::detail
