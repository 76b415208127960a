// The least that a correct echo backend can do: one copy from Triton's input to
// Triton's output, and the statistics. It has no state and allocates nothing.
#include <cstring>

#include "execute.h"

namespace {

TRITONSERVER_Error* requireHost(TRITONSERVER_MemoryType memory)
{
  constexpr TRITONSERVER_Error_Code kUnsupported{5};
  return memory == TRITONSERVER_MEMORY_GPU
             ? TRITONSERVER_ErrorNew(kUnsupported, "expected host memory")
             : nullptr;
}

TRITONSERVER_Error* copy(const Echo& echo)
{
  void* to = nullptr;
  TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_CPU;
  std::int64_t device = 0;
  RETURN_ON_ERROR(TRITONBACKEND_OutputBuffer(
      echo.output, &to, echo.bytes, &memory, &device));
  RETURN_ON_ERROR(requireHost(memory));

  for (std::uint32_t i = 0; i < echo.pieces; ++i) {
    const void* from = nullptr;
    std::uint64_t bytes = 0;
    RETURN_ON_ERROR(TRITONBACKEND_InputBuffer(
        echo.input, i, &from, &bytes, &memory, &device));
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
  execute(
      instance, requests, count, [](const Echo& echo) { return copy(echo); });
  return nullptr;
}
