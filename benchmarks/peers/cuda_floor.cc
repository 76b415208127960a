// A hand-written CUDA echo. Each instance has a stream. What is on its GPU is
// used where it lies, and the rest passes through buffers that it keeps.
#include <memory>

#include "../cuda_echo/src/kernels.h"
#include "execute.h"

namespace {

TRITONSERVER_Error* checked(cudaError_t status)
{
  constexpr TRITONSERVER_Error_Code kInternal{1};
  return status == cudaSuccess
             ? nullptr
             : TRITONSERVER_ErrorNew(kInternal, cudaGetErrorString(status));
}

struct Buffer {
  std::unique_ptr<void, cudaError_t (*)(void*)> data{nullptr, cudaFree};
  std::size_t capacity = 0;

  cudaError_t reserve(std::size_t bytes)
  {
    if (bytes <= capacity) {
      return cudaSuccess;
    }
    void* fresh = nullptr;
    const cudaError_t status = cudaMalloc(&fresh, bytes);
    data.reset(fresh);
    capacity = status == cudaSuccess ? bytes : 0;
    return status;
  }
};

struct Instance {
  std::int32_t gpu = 0;
  cudaStream_t stream = nullptr;
  Buffer in;
  Buffer out;

  bool canUse(
      const void* data, TRITONSERVER_MemoryType memory, std::int64_t id) const
  {
    return memory == TRITONSERVER_MEMORY_GPU && id == gpu &&
           reinterpret_cast<std::uintptr_t>(data) % sizeof(std::int32_t) == 0;
  }

  TRITONSERVER_Error* copy(void* to, const void* from, std::size_t bytes) const
  {
    return checked(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
  }

  TRITONSERVER_Error* gather(const Echo& echo, const void*& whole)
  {
    std::uint64_t offset = 0;
    for (std::uint32_t i = 0; i < echo.pieces; ++i) {
      const void* piece = nullptr;
      std::uint64_t bytes = 0;
      TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_GPU;
      std::int64_t id = gpu;
      RETURN_ON_ERROR(TRITONBACKEND_InputBuffer(
          echo.input, i, &piece, &bytes, &memory, &id));
      if (echo.pieces == 1 && canUse(piece, memory, id)) {
        whole = piece;
        return nullptr;
      }
      RETURN_ON_ERROR(checked(in.reserve(echo.bytes)));
      RETURN_ON_ERROR(
          copy(static_cast<char*>(in.data.get()) + offset, piece, bytes));
      offset += bytes;
    }
    whole = in.data.get();
    return nullptr;
  }

  TRITONSERVER_Error* queue(const Echo& echo)
  {
    const void* from = nullptr;
    RETURN_ON_ERROR(gather(echo, from));
    void* answer = nullptr;
    TRITONSERVER_MemoryType memory = TRITONSERVER_MEMORY_GPU;
    std::int64_t id = gpu;
    RETURN_ON_ERROR(TRITONBACKEND_OutputBuffer(
        echo.output, &answer, echo.bytes, &memory, &id));
    const bool direct = canUse(answer, memory, id);
    RETURN_ON_ERROR(checked(out.reserve(direct ? 0 : echo.bytes)));
    void* to = direct ? answer : out.data.get();
    RETURN_ON_ERROR(checked(launchCopy(
        static_cast<const std::int32_t*>(from), static_cast<std::int32_t*>(to),
        echo.bytes / sizeof(std::int32_t), stream)));
    return direct ? nullptr : copy(answer, to, echo.bytes);
  }

  TRITONSERVER_Error* run(const Echo& echo)
  {
    RETURN_ON_ERROR(checked(cudaSetDevice(gpu)));
    TRITONSERVER_Error* error = queue(echo);
    // Even after an error, what is queued may be reading the request.
    const cudaError_t status = cudaStreamSynchronize(stream);
    return error != nullptr ? error : checked(status);
  }
};

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(
    TRITONBACKEND_ModelInstance* instance)
{
  auto state = std::make_unique<Instance>();
  RETURN_ON_ERROR(TRITONBACKEND_ModelInstanceDeviceId(instance, &state->gpu));
  RETURN_ON_ERROR(checked(cudaSetDevice(state->gpu)));
  RETURN_ON_ERROR(checked(cudaStreamCreate(&state->stream)));
  return TRITONBACKEND_ModelInstanceSetState(instance, state.release());
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceFinalize(
    TRITONBACKEND_ModelInstance* instance)
{
  void* state = nullptr;
  RETURN_ON_ERROR(TRITONBACKEND_ModelInstanceState(instance, &state));
  const std::unique_ptr<Instance> own(static_cast<Instance*>(state));
  if (!own) {
    return nullptr;
  }
  RETURN_ON_ERROR(checked(cudaSetDevice(own->gpu)));
  return checked(cudaStreamDestroy(own->stream));
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request** requests,
    std::uint32_t count)
{
  void* state = nullptr;
  RETURN_ON_ERROR(TRITONBACKEND_ModelInstanceState(instance, &state));
  execute(instance, requests, count, [state](const Echo& echo) {
    return static_cast<Instance*>(state)->run(echo);
  });
  return nullptr;
}
