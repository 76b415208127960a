// What a config's batch_input and batch_output make of the declared tensors.
#pragma once

#include "model/signature.h"

namespace triton_pipeline::detail {

// Whether the config has either.
bool flattens(const Json& config) noexcept;

// Of an entry of the config's `role`, which is "input" or "output".
bool isFlat(const Json& config, std::string_view role, const Json& entry);

// As tp::AnyInputs gets them.
std::vector<TensorSpec> batchInputSpecs(const Json& config, bool onDevice);

// Before the ports are compared with the config's `input` and `output`.
void markRagged(const Json& config, Signature& signature);

}  // namespace triton_pipeline::detail
