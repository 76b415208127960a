// What is checked before a request gets near the pipeline.
#pragma once

#include "ports/exchange.h"

namespace triton_pipeline::detail {

// Checks everything, as no release of Triton does: presence, type, shape, named
// dims, batch size and bytes. Sets the exchange's rows and its inputs' element
// counts.
void checkInputs(Exchange& exchange, const Signature& signature);

// Whether two checked requests differ only in their rows.
bool canJoin(
    Exchange& first, Exchange& second, const Signature& signature) noexcept;

}  // namespace triton_pipeline::detail
