// What the hand-written echoes share: a response to each request, and the
// statistics.
#pragma once

#include <chrono>

#include "hosts/triton/api.h"

#define RETURN_ON_ERROR(call)                 \
  do {                                        \
    if (TRITONSERVER_Error* error = (call)) { \
      return error;                           \
    }                                         \
  } while (false)

inline std::uint64_t now()
{
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(time).count();
}

inline void drop(TRITONSERVER_Error* error)
{
  if (error != nullptr) {
    TRITONSERVER_ErrorDelete(error);
  }
}

// A request's input, and an output of its shape that has no buffer yet.
struct Echo {
  TRITONBACKEND_Input* input = nullptr;
  TRITONBACKEND_Output* output = nullptr;
  std::uint64_t bytes = 0;
  std::uint32_t pieces = 0;
};

template <typename Fill>
TRITONSERVER_Error* answer(
    TRITONBACKEND_Request* request, TRITONBACKEND_Response* response,
    std::uint64_t& rows, const Fill& fill)
{
  Echo echo;
  TRITONSERVER_DataType type{};
  const std::int64_t* shape = nullptr;
  std::uint32_t rank = 0;
  RETURN_ON_ERROR(TRITONBACKEND_RequestInputByIndex(request, 0, &echo.input));
  RETURN_ON_ERROR(TRITONBACKEND_InputProperties(
      echo.input, nullptr, &type, &shape, &rank, &echo.bytes, &echo.pieces));
  rows += rank == 2 ? shape[0] : 1;
  RETURN_ON_ERROR(TRITONBACKEND_ResponseOutput(
      response, &echo.output, "OUTPUT0", type, shape, rank));
  return fill(echo);
}

template <typename Fill>
void execute(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request** requests,
    std::uint32_t count, const Fill& fill)
{
  const std::uint64_t start = now();
  std::uint64_t end = start;
  std::uint64_t rows = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    TRITONBACKEND_Response* response = nullptr;
    TRITONSERVER_Error* error =
        TRITONBACKEND_ResponseNew(&response, requests[i]);
    if (error == nullptr) {
      error = answer(requests[i], response, rows, fill);
      drop(TRITONBACKEND_ResponseSend(
          response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
    }
    end = now();
    drop(TRITONBACKEND_ModelInstanceReportStatistics(
        instance, requests[i], error == nullptr, start, start, end, end));
    drop(error);
    drop(TRITONBACKEND_RequestRelease(
        requests[i], TRITONSERVER_REQUEST_RELEASE_ALL));
  }
  drop(TRITONBACKEND_ModelInstanceReportBatchStatistics(
      instance, rows, start, start, end, end));
}
