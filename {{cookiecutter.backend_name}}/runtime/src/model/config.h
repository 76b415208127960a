// A model's config, held to the declaration. Every host reads it here, from the
// JSON form that Triton gives.
#pragma once

#include <chrono>
#include <optional>

#include "core/json.h"
#include "model/settings.h"
#include "model/signature.h"

namespace triton_pipeline::detail {

// Whether traffic between the GPU and pageable memory goes through pinned.
struct Pinning {
  bool inputs = true;
  bool outputs = true;
};

struct SequencePolicy {
  // Unset: a sequence never expires.
  std::optional<std::chrono::microseconds> idle;
  std::chrono::microseconds queueDelay{0};
  std::size_t slots = 1;  // the most that Triton keeps live on one instance
  bool iterative = false;
};

// What the host knows of a model, and its config does not say.
struct ModelIdentity {
  std::string name;
  std::int64_t version = 1;
  std::string directory;
  std::string space;  // its namespace, where the server has them
};

struct ModelConfig : ModelIdentity {
  std::string json;
  bool completed = false;  // whether `json` has tensors that were left out
  Parameters parameters;
  Settings settings;
  Signature signature;
  std::size_t maxBatchSize = 0;
  bool dynamicBatching = false;
  bool ragged = false;
  bool streams = false;
  std::optional<SequencePolicy> sequences;
  Pinning pinning;

  // Deferring and max_request_seconds can end a request while the pipeline
  // still holds views and references. It then never gets the request's own
  // memory.
  bool lendsRequests() const noexcept
  {
    return !signature.defers && settings.maxRequestSeconds == 0;
  }
  bool iterative() const noexcept { return sequences && sequences->iterative; }
};

// The parameter `pipeline`, or "".
std::string pipelineNamedIn(const Json& config);

// Refuses a config that the pipeline cannot serve as it is written. Tensors
// that it leaves out are added if `mayComplete`.
ModelConfig readConfig(
    ModelIdentity identity, Json json, Signature signature, bool mayComplete);

}  // namespace triton_pipeline::detail
