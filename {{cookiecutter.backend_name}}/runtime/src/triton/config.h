// Holds config.pbtxt, in the JSON form that Triton gives, to the declaration.
#pragma once

#include "services/json.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

// What only the Triton adapter needs to know of a model.
struct Serving {
  bool stream = false;
  bool sequence = false;
  bool everyRequestEndsItsSequence = false;
};

// Refuses a config that the pipeline cannot serve as it is written. Tensors
// that it leaves out are added to `config` if `mayComplete`; true if any were.
bool readConfig(
    Json& config, bool mayComplete, ModelSetup& setup, Serving& serving);

}  // namespace triton_pipeline::detail
