// An echo in the style of most hand-written backends: NVIDIA's collector, a
// pipeline from std::vector to std::vector, and NVIDIA's responder. It is that
// style at its best: the collector may skip its copy, and the vector is moved.
#include <triton/backend/backend_common.h>
#include <triton/backend/backend_input_collector.h>
#include <triton/backend/backend_output_responder.h>

#include <vector>

namespace triton::backend {
namespace {

using Responses = std::vector<TRITONBACKEND_Response*>;

struct Times {
  std::uint64_t start = 0;
  std::uint64_t computeStart = 0;
  std::uint64_t computeEnd = 0;
  std::uint64_t end = 0;
};

std::vector<std::int32_t> runPipeline(std::vector<std::int32_t> values)
{
  return values;
}

std::uint64_t now()
{
  std::uint64_t time = 0;
  SET_TIMESTAMP(time);
  return time;
}

// The shape of the whole batch, which has a batch dim where its rank is 2.
TRITONSERVER_Error* joinedShape(
    TRITONBACKEND_Request** requests, std::uint32_t count,
    std::vector<std::int64_t>& joined)
{
  for (std::uint32_t i = 0; i < count; ++i) {
    TRITONBACKEND_Input* input = nullptr;
    const std::int64_t* shape = nullptr;
    std::uint32_t rank = 0;
    RETURN_IF_ERROR(TRITONBACKEND_RequestInputByIndex(requests[i], 0, &input));
    RETURN_IF_ERROR(TRITONBACKEND_InputProperties(
        input, nullptr, nullptr, &shape, &rank, nullptr, nullptr));
    if (i == 0) {
      joined.assign(shape, shape + rank);
    } else {
      joined[0] += shape[0];
    }
  }
  return nullptr;
}

TRITONSERVER_Error* run(
    TRITONBACKEND_MemoryManager* memory, TRITONBACKEND_Request** requests,
    Responses& responses, Times& times, std::uint64_t& rows)
{
  const auto count = static_cast<std::uint32_t>(responses.size());
  std::vector<std::int64_t> shape;
  RETURN_IF_ERROR(joinedShape(requests, count, shape));
  const bool batched = shape.size() == 2;
  rows = batched ? shape[0] : 1;

  BackendInputCollector collector(
      requests, count, &responses, memory, false, nullptr);
  const char* data = nullptr;
  std::size_t bytes = 0;
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  std::int64_t device = 0;
  RETURN_IF_ERROR(collector.ProcessTensor(
      "INPUT0", nullptr, 0,
      {{TRITONSERVER_MEMORY_CPU_PINNED, 0}, {TRITONSERVER_MEMORY_CPU, 0}},
      &data, &bytes, &type, &device));
  collector.Finalize();

  times.computeStart = now();
  const auto* first = reinterpret_cast<const std::int32_t*>(data);
  const auto* last = reinterpret_cast<const std::int32_t*>(data + bytes);
  const std::vector<std::int32_t> result = runPipeline({first, last});
  times.computeEnd = now();

  BackendOutputResponder responder(
      requests, count, &responses, memory, batched, false, nullptr);
  responder.ProcessTensor(
      "OUTPUT0", TRITONSERVER_TYPE_INT32, shape,
      reinterpret_cast<const char*>(result.data()), TRITONSERVER_MEMORY_CPU, 0);
  responder.Finalize();
  return nullptr;
}

}  // namespace

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceInitialize(
    TRITONBACKEND_ModelInstance* instance)
{
  TRITONBACKEND_Model* model = nullptr;
  TRITONBACKEND_Backend* backend = nullptr;
  TRITONBACKEND_MemoryManager* memory = nullptr;
  RETURN_IF_ERROR(TRITONBACKEND_ModelInstanceModel(instance, &model));
  RETURN_IF_ERROR(TRITONBACKEND_ModelBackend(model, &backend));
  RETURN_IF_ERROR(TRITONBACKEND_BackendMemoryManager(backend, &memory));
  return TRITONBACKEND_ModelInstanceSetState(instance, memory);
}

extern "C" TRITONSERVER_Error* TRITONBACKEND_ModelInstanceExecute(
    TRITONBACKEND_ModelInstance* instance, TRITONBACKEND_Request** requests,
    const std::uint32_t count)
{
  const std::uint64_t start = now();
  Times times{start, start, start, start};
  void* memory = nullptr;
  RETURN_IF_ERROR(TRITONBACKEND_ModelInstanceState(instance, &memory));
  Responses responses(count);
  for (std::uint32_t i = 0; i < count; ++i) {
    LOG_IF_ERROR(
        TRITONBACKEND_ResponseNew(&responses[i], requests[i]), "no response");
  }

  std::uint64_t rows = 0;
  RESPOND_ALL_AND_SET_NULL_IF_ERROR(
      responses, count,
      run(static_cast<TRITONBACKEND_MemoryManager*>(memory), requests,
          responses, times, rows));
  for (TRITONBACKEND_Response* response : responses) {
    if (response != nullptr) {
      LOG_IF_ERROR(
          TRITONBACKEND_ResponseSend(
              response, TRITONSERVER_RESPONSE_COMPLETE_FINAL, nullptr),
          "not sent");
    }
  }

  times.end = now();
  for (std::uint32_t i = 0; i < count; ++i) {
    LOG_IF_ERROR(
        TRITONBACKEND_ModelInstanceReportStatistics(
            instance, requests[i], responses[i] != nullptr, times.start,
            times.computeStart, times.computeEnd, times.end),
        "no statistics");
    LOG_IF_ERROR(
        TRITONBACKEND_RequestRelease(
            requests[i], TRITONSERVER_REQUEST_RELEASE_ALL),
        "not released");
  }
  LOG_IF_ERROR(
      TRITONBACKEND_ModelInstanceReportBatchStatistics(
          instance, rows, times.start, times.computeStart, times.computeEnd,
          times.end),
      "no batch statistics");
  return nullptr;
}

}  // namespace triton::backend
