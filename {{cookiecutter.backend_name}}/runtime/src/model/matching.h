// Holds a config's tensors and the pipeline's declaration to each other.
#pragma once

#include "model/signature.h"

namespace triton_pipeline::detail {

// Completes `signature` from the config, or throws where they disagree. Tensors
// that the config leaves out are added to it if `mayComplete`; true if any was.
// `folder` is the model's.
bool matchTensors(
    Json& config, Signature& signature, const std::string& folder,
    bool mayComplete);

}  // namespace triton_pipeline::detail
