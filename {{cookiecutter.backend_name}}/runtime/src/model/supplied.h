// The tensors that sequence_batching supplies: controls, and implicit state.
#pragma once

#include "model/signature.h"

namespace triton_pipeline::detail {

struct SuppliedTensor {
  Json entry;  // as if it were among the config's inputs or outputs
  Supply supply;
  Tensors values;  // as Port::supplied
  std::size_t state;
};

struct Supplied {
  std::vector<SuppliedTensor> inputs;
  std::vector<SuppliedTensor> outputs;
};

// `folder` is the model's, which holds the files of initial states.
Supplied readSupplied(const Json& batching, const std::string& folder);

}  // namespace triton_pipeline::detail
