// The least that a correct echo backend can do: one copy from Triton's input to
// Triton's output, and the statistics. It has no state and allocates nothing.
#include <chrono>
#include <cstring>

#include "hosts/triton/api.h"

#define RETURN_ON_ERROR(call)                 \
  do {                                        \
    if (TRITONSERVER_Error* error = (call)) { \
      return error;                           \
    }                                         \
  } while (false)

namespace {

std::uint64_t now()
{
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::nanoseconds(time).count();
}

void drop(TRITONSERVER_Error* error)
{
  if (error != nullptr) {
    TRITONSERVER_ErrorDelete(error);
  }
}

TRITONSERVER_Error* requireHost(TRITONSERVER_MemoryType memory)
{
  constexpr TRITONSERVER_Error_Code kUnsupported{5};
  return memory == TRITONSERVER_MEMORY_GPU
             ? TRITONSERVER_ErrorNew(kUnsupported, "expected host memory")
             : nullptr;
}

TRITONSERVER_Error* echo(
    TRITONBACKEND_Request* request, TRITONBACKEND_Response* response,
    std::uint64_t& rows)
{
  TRITONBACKEND_Input* input = nullptr;
  TRITONSERVER_DataType type{};
  const std::int64_t* shape = nullptr;
  std::uint32_t rank = 0;
  std::uint64_t bytes = 0;
  std::uint32_t pieces = 0;
  RETURN_ON_ERROR(TRITONBACKEND_RequestInputByIndex(request, 0, &input));
  RETURN_ON_ERROR(TRITONBACKEND_InputProperties(
      input, nullptr, &type, &shape, &rank, &bytes, &pieces));
  rows += rank == 2 ? shape[0] : 1;

  TRITONBACKEND_Output* output = nullptr;
  void* to = nullptr;
  TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_CPU;
  std::int64_t device = 0;
  RETURN_ON_ERROR(TRITONBACKEND_ResponseOutput(
      response, &output, "OUTPUT0", type, shape, rank));
  RETURN_ON_ERROR(
      TRITONBACKEND_OutputBuffer(output, &to, bytes, &memory, &device));
  RETURN_ON_ERROR(requireHost(memory));

  for (std::uint32_t i = 0; i < pieces; ++i) {
    const void* from = nullptr;
    RETURN_ON_ERROR(
        TRITONBACKEND_InputBuffer(input, i, &from, &bytes, &memory, &device));
    RETURN_ON_ERROR(requireHost(memory));
    std::memcpy(to, from, bytes);
    to = static_cast<char*>(to) + bytes;
  }
  return nullptr;
}

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request** requests,
    std::uint32_t count)
{
  const std::uint64_t start = now();
  std::uint64_t end = start;
  std::uint64_t rows = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    TRITONBACKEND_Response* response = nullptr;
    TRITONSERVER_Error* error =
        TRITONBACKEND_ResponseNew(&response, requests[i]);
    if (error == nullptr) {
      error = echo(requests[i], response, rows);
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
  return nullptr;
}
