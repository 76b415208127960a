#include "runner/local_exchange.h"

#include "core/failure.h"
#include "core/text.h"
#include "services/tensors.h"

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
  return *port;
}

}  // namespace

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

void LocalExchange::wait() noexcept
{
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [this] { return finished_; });
}

std::vector<Result> LocalExchange::takeResults()
{
  if (error) {
    throwAsError(error);
  }
  return std::move(results_);
}

bool LocalExchange::readSequence()
{
  sequence.id = options_.sequenceId;
  sequence.start = options_.sequenceStart;
  sequence.end = options_.sequenceEnd;
  return true;
}

void LocalExchange::readTensors()
{
  inputs.resize(signature_.inputs.size());
  for (const Tensor& tensor : tensors_) {
    InputData& input =
        inputs[requirePort(signature_.inputs, tensor.name(), "input").index];
    if (input.present) {
      refuse({"input \"", tensor.name(), "\" is given twice"});
    }
    input.present = true;
    input.type = tensor.type();
    input.shape = tensor.shape();
    input.pieces.push_back(memoryOf(tensor));
  }
  requested.assign(signature_.outputs.size(), options_.outputs.empty() ? 1 : 0);
  for (const std::string& name : options_.outputs) {
    requested[requirePort(signature_.outputs, name, "output").index] = 1;
  }
}

Memory LocalExchange::addOutput(
    const Port& port, const Shape& shape, std::size_t size, Place preferred)
{
  const Place place{options_.outputsOnDevice ? preferred.device : kHost, false};
  openOutputs_.push_back(
      {&port, shape, std::make_shared<const Block>(size, place)});
  return openOutputs_.back().block->memory();
}

void LocalExchange::addParameter(const Parameter& parameter)
{
  openParameters_.push_back(parameter);
}

void LocalExchange::send()
{
  Tensors outputs;
  for (const OpenOutput& open : openOutputs_) {
    outputs.push_back(
        tensorIn(open.block, open.port->name, open.port->type, open.shape));
  }
  results_.emplace_back(std::move(outputs), std::move(openParameters_));
  openOutputs_.clear();
  openParameters_.clear();
}

void LocalExchange::finish(const Timing& /*timing*/) noexcept
{
  const bool open = !openOutputs_.empty() || !openParameters_.empty();
  if (!error && (open || !streaming)) {
    error = attempt([this] { send(); });
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  ended_.notify_one();
}

}  // namespace triton_pipeline::detail
