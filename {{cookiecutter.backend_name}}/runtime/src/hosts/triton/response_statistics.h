// Triton's statistics for each response of a stream, from 24.03 on.
#pragma once

#include "hosts/triton/bridge.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

// The response ends now, with `failure` if that is not null.
void reportResponse(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request* request,
    ResponseTiming timing, TRITONSERVER_Error* failure) noexcept;

}  // namespace triton_pipeline::detail
