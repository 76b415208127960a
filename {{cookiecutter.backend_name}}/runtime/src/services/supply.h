// Gives a step of a sequence the inputs that the config supplies. Triton would
// too, but only in the server, and it pairs states by the order of their names.
#pragma once

#include "ports/exchange.h"

namespace triton_pipeline::detail {

void supplyInputs(Exchange& exchange, const Signature& signature);

}  // namespace triton_pipeline::detail
