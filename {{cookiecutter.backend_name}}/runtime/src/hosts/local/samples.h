// For tests: inputs made up from a signature, and outputs compared.
#pragma once

#include <triton_pipeline/result.h>

#include "model/signature.h"

namespace triton_pipeline::detail {

Tensors randomTensors(const std::vector<Port>& ports, std::uint32_t seed);

// The first way in which the outputs differ, or "". NaN equals NaN, and
// `tolerance` is relative to the largest value of a floating-point tensor.
std::string firstDifference(
    const Result& got, const Result& expected, double tolerance);

}  // namespace triton_pipeline::detail
