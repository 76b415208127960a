// The values of a config's batch_input, for the requests of one call.
#pragma once

#include "ports/exchange.h"

namespace triton_pipeline::detail {

// Fills `bytes` with its elements, and gives its shape.
Shape makeBatchInput(
    const Port& port, Exchanges exchanges, std::vector<char>& bytes);

}  // namespace triton_pipeline::detail
