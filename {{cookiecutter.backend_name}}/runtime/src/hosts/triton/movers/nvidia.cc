// TRITON_BACKEND_UTILS=ON: dense numeric tensors move through NVIDIA's
// BackendInputCollector and BackendOutputResponder.
//
// Those two trust their caller, so they see only requests that passed
// checkInputs and canJoin: the input is present, its size is right, and all
// have the same shape but for their rows, unless it is ragged. What they would
// mishandle goes to the base class: BYTES, empty tensors, those that we supply,
// a batch_output, and streams and iterative sequences, whose responses must not
// be opened early.
#include <triton/backend/backend_input_collector.h>
#include <triton/backend/backend_output_responder.h>

#include "engine/mover.h"
#include "hosts/triton/movers.h"
#include "hosts/triton/triton_exchange.h"

namespace triton_pipeline::detail {
namespace {

using triton::backend::BackendInputCollector;
using triton::backend::BackendOutputResponder;

// The two arrays that the utilities work on. They answer a request that fails
// themselves, and null its response.
class Slots {
 public:
  explicit Slots(Exchanges exchanges) : exchanges_(exchanges)
  {
    for (Exchange* each : exchanges) {
      auto& exchange = static_cast<TritonExchange&>(*each);
      requests.push_back(exchange.request());
      responses.push_back(exchange.error ? nullptr : exchange.response());
    }
  }

  std::uint32_t count() const
  {
    return static_cast<std::uint32_t>(requests.size());
  }

  // Gives the error of one that they answered, if any.
  std::exception_ptr noteAnswers() const noexcept
  {
    std::exception_ptr error;
    auto response = responses.begin();
    for (Exchange* exchange : exchanges_) {
      if (*response++ == nullptr && !exchange->error) {
        static_cast<TritonExchange*>(exchange)->noteFinalResponseSent();
        exchange->error = attempt(
            [] { raise({"NVIDIA's utilities could not move a tensor"}); });
        error = exchange->error;
      }
    }
    return error;
  }

  std::vector<TRITONBACKEND_Request*> requests;
  std::vector<TRITONBACKEND_Response*> responses;

 private:
  Exchanges exchanges_;
};

TRITONBACKEND_Request* requestOf(Exchange& exchange)
{
  return static_cast<TritonExchange&>(exchange).request();
}

TritonPlace placeOfInput(Exchange& exchange, const Port& port)
{
  TRITONBACKEND_Input* input = nullptr;
  check(TRITONBACKEND_RequestInput(
      requestOf(exchange), port.name.c_str(), &input));
  const void* data = nullptr;
  std::uint64_t size = 0;
  TritonPlace where;
  check(TRITONBACKEND_InputBuffer(
      input, 0, &data, &size, &where.type, &where.id));
  return where;
}

// A model that calls this one may not say, and then give GPU memory.
bool promisesHostMemory(Exchange& exchange, const Port& port) noexcept
{
  TritonPlace where;
  return succeeded(TRITONBACKEND_RequestOutputBufferProperties(
             requestOf(exchange), port.name.c_str(), nullptr, &where.type,
             &where.id)) &&
         !where.place().onGpu();
}

class NvidiaMover final : public Mover {
 public:
  NvidiaMover(
      const Device& device, Pinning pinning,
      TRITONBACKEND_MemoryManager* memory)
      : Mover(device, pinning), memory_(memory)
  {
  }

  // The collector hands back the client's pointer; our caller has checked that
  // it is aligned. Told of any other place, it would copy into memory that ends
  // with it, and even pinned memory may carry a GPU's number.
  const void* borrow(Exchange& exchange, const Port& port) const override
  {
    Exchange* only = &exchange;
    if (!collects({&only, 1}, port)) {
      return Mover::borrow(exchange, port);
    }
    const TritonPlace where = placeOfInput(exchange, port);
    const char* data = nullptr;
    collect({&only, 1}, false, [&](BackendInputCollector& collector) {
      std::size_t size = 0;
      TritonPlace found;
      check(collector.ProcessTensor(
          port.name.c_str(), nullptr, 0, {{where.type, where.id}}, &data, &size,
          &found.type, &found.id));
    });
    return data;
  }

  void gather(
      Exchanges exchanges, const Port& port, const Memory& to,
      Buffer& bounce) const override
  {
    if (!collects(exchanges, port)) {
      Mover::gather(exchanges, port, to, bounce);
      return;
    }
    const TritonPlace where(to.place);
    collect(exchanges, true, [&](BackendInputCollector& collector) {
      collector.ProcessTensor(
          port.name.c_str(), to.bytes(), to.size, where.type, where.id);
    });
  }

  bool writesInPlace(Exchange& exchange, const Port& port) const override
  {
    Exchange* only = &exchange;
    return !responds({&only, 1}, port);
  }

  void scatter(
      Exchanges exchanges, const Port& port, const Shape& shape,
      const Memory& from, Buffer& bounce) const override
  {
    if (from.size == 0 || !responds(exchanges, port)) {
      Mover::scatter(exchanges, port, shape, from, bounce);
      return;
    }
    Slots slots(exchanges);
    // It takes a request's rows from whichever input has index 0, which may be
    // a control tensor or missing; only joined requests are sure to be plain.
    const bool splitsRows = exchanges.size() > 1;
    BackendOutputResponder responder(
        slots.requests.data(), slots.count(), &slots.responses, memory_,
        splitsRows, pinning().outputs && device().isGpu(), device().stream());
    std::vector<std::int64_t> overwritten(shape.begin(), shape.end());
    const TritonPlace where(from.place);
    use(responder, slots, true, [&] {
      responder.ProcessTensor(
          port.name, static_cast<TRITONSERVER_DataType>(port.type), overwritten,
          from.bytes(), where.type, where.id);
    });
  }

 private:
  // They copy GPU memory on a stream, and only if they were built for it.
  bool handlesGpuMemory() const noexcept
  {
#ifdef TRITON_ENABLE_GPU
    return device().isGpu();
#else
    return false;
#endif
  }

  bool suits(Exchanges exchanges, const Port& port) const noexcept
  {
    return port.type != DataType::Bytes && port.supply == Supply::None &&
           !exchanges.front().streaming && !exchanges.front().iterative &&
           (handlesGpuMemory() || !port.onDevice);
  }

  bool collects(Exchanges exchanges, const Port& port) const noexcept
  {
    for (const Exchange* exchange : exchanges) {
      if (exchange->inputs[port.index].size == 0) {
        return false;  // in a ragged batch, it would skip the later requests
      }
      for (const Memory& piece : exchange->inputs[port.index].pieces) {
        if (piece.place.onGpu() && !handlesGpuMemory()) {
          return false;
        }
      }
    }
    return suits(exchanges, port);
  }

  bool responds(Exchanges exchanges, const Port& port) const noexcept
  {
    const auto mayBeRecorded = [](const Exchange* each) {
      return static_cast<const TritonExchange*>(each)->mayBeRecorded();
    };
    if (port.flat || !suits(exchanges, port) ||
        std::any_of(exchanges.begin(), exchanges.end(), mayBeRecorded)) {
      return false;
    }
    return handlesGpuMemory() ||
           std::all_of(exchanges.begin(), exchanges.end(), [&](Exchange* each) {
             return promisesHostMemory(*each, port);
           });
  }

  // A failed request keeps its rows, unfilled, so the call must not go ahead.
  template <typename Process>
  void collect(Exchanges exchanges, bool copies, Process process) const
  {
    Slots slots(exchanges);
    BackendInputCollector collector(
        slots.requests.data(), slots.count(), &slots.responses, memory_,
        pinning().inputs && device().isGpu(), device().stream());
    const auto error =
        use(collector, slots, copies, [&] { process(collector); });
    if (error) {
      std::rethrow_exception(error);
    }
  }

  // A utility may end a request, and frees its pinned staging, without waiting.
  // So where it copies, the stream is idle before and after.
  template <typename Utility, typename Process>
  std::exception_ptr use(
      Utility& utility, Slots& slots, bool copies, Process process) const
  {
    if (copies) {
      device().wait();
    }
    const std::exception_ptr thrown = attempt([&] {
      process();
      utility.Finalize();
    });
    std::exception_ptr answered = slots.noteAnswers();
    if (copies) {
      device().wait();
      device().forgetError();  // the utility has dealt with its own
    }
    if (thrown) {
      std::rethrow_exception(thrown);
    }
    return answered;
  }

  TRITONBACKEND_MemoryManager* memory_;
};

}  // namespace

Mover* newTritonMover(
    const Device& device, const Pinning& pinning, TRITONBACKEND_Model* model)
{
  return new NvidiaMover(
      device, pinning,
      get(TRITONBACKEND_BackendMemoryManager,
          get(TRITONBACKEND_ModelBackend, model)));
}

}  // namespace triton_pipeline::detail
