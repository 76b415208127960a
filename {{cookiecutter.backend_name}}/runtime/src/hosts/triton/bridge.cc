#include "hosts/triton/bridge.h"

#include <triton_pipeline/log.h>

#include <cstdio>

namespace triton_pipeline::detail {

void throwTritonError(TRITONSERVER_Error* error)
{
  const ErrorHandle owned(error);
  raise(
      static_cast<ErrorCode>(TRITONSERVER_ErrorCode(error)),
      {TRITONSERVER_ErrorMessage(error)});
}

void logTritonError(TRITONSERVER_Error* error, const char* doing) noexcept
{
  const ErrorHandle owned(error);
  char line[512];
  std::snprintf(
      line, sizeof(line), "%s failed: %s", doing,
      TRITONSERVER_ErrorMessage(error));
  succeeded(TRITONSERVER_LogMessage(
      static_cast<TRITONSERVER_LogLevel>(LogLevel::Error), "pipeline", 0,
      line));
}

TRITONSERVER_Error* toTriton(const std::exception_ptr& error) noexcept
{
  if (!error) {
    return nullptr;
  }
  const Failure failure(error);
  const bool unknownToServer = failure.code() == ErrorCode::Cancelled &&
                               TRITONBACKEND_RequestIsCancelled == nullptr;
  return TRITONSERVER_ErrorNew(
      static_cast<TRITONSERVER_Error_Code>(
          unknownToServer ? ErrorCode::Unavailable : failure.code()),
      failure.message());
}

Parameter parameterFrom(
    const char* key, TRITONSERVER_ParameterType type, const void* value)
{
  if (type == TRITONSERVER_PARAMETER_STRING) {
    return {key, static_cast<const char*>(value)};
  }
  if (type == TRITONSERVER_PARAMETER_INT) {
    return {key, *static_cast<const std::int64_t*>(value)};
  }
  if (type == TRITONSERVER_PARAMETER_BOOL) {
    return {key, *static_cast<const bool*>(value)};
  }
  if (type == TRITONSERVER_PARAMETER_DOUBLE) {
    return {key, *static_cast<const double*>(value)};
  }
  raise(
      ErrorCode::Unsupported,
      {"parameter \"", key, "\" is not a string, a number or a bool"});
}

}  // namespace triton_pipeline::detail
