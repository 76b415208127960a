#include "hosts/local/local_exchange.h"

#include <atomic>

#include "core/failure.h"
#include "core/text.h"
#include "core/types.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

const Port& requirePort(
    const std::vector<Port>& ports, const std::string& name, const char* role)
{
  const Port* port = findPort(ports, name);
  if (port == nullptr) {
    refuse(
        {"the pipeline has no ", role, " \"", name, "\", only ",
         listNames(ports)});
  }
  if (!port->forClients) {
    refuse(
        {role, " \"", name, "\" belongs to the config's ",
         port->isBatchInput() ? "batch_input" : "sequence_batching",
         ", and not to clients"});
  }
  return *port;
}

// A shape that is reshaped already stays.
Shape asServed(const Shape& given, const Port& port)
{
  const std::size_t first = port.wireBatchDims();
  const bool isScalar = port.served.rank() == 0 && fits(given, first, {1});
  if (fits(given, first, port.served) ||
      !(isScalar || fits(given, first, port.configured))) {
    return given;
  }
  return reshaped(given, first, port.configured, port.served);
}

Shape withScalarDim(Shape shape, const Port& port)
{
  if (port.served.rank() == 0) {
    shape.append(1);
  }
  return shape;
}

}  // namespace

Shape reshaped(
    const Shape& given, std::size_t first, const Shape& from, const Shape& to)
{
  Shape shape;
  shape.assign(given.begin(), first);
  const std::int64_t* open = from.begin();
  for (const std::int64_t dim : to) {
    open = dim == -1 ? std::find(open, from.end(), -1) : open;
    const bool copied = dim == -1 && open != from.end();
    shape.append(
        copied ? given[first + static_cast<std::size_t>(open++ - from.begin())]
               : dim);
  }
  return shape;
}

void throwAsError(const std::exception_ptr& error)
{
  try {
    std::rethrow_exception(error);
  } catch (const Error&) {
    throw;
  } catch (...) {
    raise({Failure(error).message()});
  }
}

bool LocalExchange::wait() noexcept
{
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return finished_; });
  finished_ = false;
  resumed_ = std::exchange(rescheduled, false) && !error;
  steps_ += resumed_ ? 1 : 0;
  return resumed_;
}

bool LocalExchange::readSequence()
{
  if (resumed_) {
    sequence.start = false;
    return true;
  }
  static std::atomic<std::uint64_t> unnamed{0};
  const bool needsId = iterative && !options_.sequenceId;
  sequence.id = needsId ? ++unnamed : options_.sequenceId;
  sequence.start = options_.sequenceStart || needsId;
  sequence.end = options_.sequenceEnd || iterative;
  return true;
}

void LocalExchange::readTensors()
{
  inputs.assign(signature_.inputs.size(), {});
  for (const Tensor& tensor : tensors_) {
    const Port& port = requirePort(signature_.inputs, tensor.name(), "input");
    InputData& input = inputs[port.index];
    if (input.present) {
      refuse({"input \"", tensor.name(), "\" is given twice"});
    }
    input.present = true;
    input.type = tensor.type();
    input.shape = asServed(tensor.shape(), port);
    input.setWhole(memoryOf(tensor));
  }
  requested.clear();
  for (const Port& port : signature_.outputs) {
    requested.push_back(port.forClients && options_.outputs.empty() ? 1 : 0);
  }
  for (const std::string& name : options_.outputs) {
    requested[requirePort(signature_.outputs, name, "output").index] = 1;
  }
}

Memory LocalExchange::addOutput(
    const Port& port, const Shape& shape, std::size_t size, Place preferred)
{
  const Place place{options_.outputsOnDevice ? preferred.device : kHost, false};
  openOutputs_.push_back(
      {&port, withScalarDim(shape, port),
       std::make_shared<const Block>(size, place)});
  return openOutputs_.back().block->memory();
}

void LocalExchange::addParameter(const Parameter& parameter)
{
  openParameters_.push_back(parameter);
}

void LocalExchange::send(const std::exception_ptr& failure)
{
  ++steps_;
  if (failure) {
    const Failure sent(failure);
    respond(Result(Error(sent.code(), sent.message())));
    return;
  }
  Tensors outputs;
  for (const OpenOutput& open : openOutputs_) {
    outputs.push_back(
        tensorIn(open.block, open.port->name, open.port->type, open.shape));
  }
  openOutputs_.clear();
  respond({std::move(outputs), std::exchange(openParameters_, {})});
}

void LocalExchange::respond(Result result)
{
  if (!listener) {
    results_.push_back(std::move(result));
  } else if (!listener(std::move(result))) {
    cancelled_ = true;
  }
}

void LocalExchange::finish(const Timing& /*timing*/) noexcept
{
  const bool open = !openOutputs_.empty() || !openParameters_.empty();
  if (!error && (open || !(streaming || rescheduled))) {
    error = attempt([this] { send(nullptr); });
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  ended_.notify_one();
}

}  // namespace triton_pipeline::detail
