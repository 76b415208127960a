#include "hosts/triton/recorded_request.h"

#include "device/device.h"

namespace triton_pipeline::detail {

template <typename Work>
void RecordedRequest::carefully(Work work) noexcept
{
  try {
    if (problem == nullptr) {
      work();
    }
  } catch (const std::bad_alloc&) {
    problem = kNoMemory;
  } catch (...) {
    problem = kNotReplayable;
  }
}

// What may yet turn out to be unwanted gets only half of the room.
void RecordedRequest::reserve(std::size_t bytes)
{
  constexpr std::size_t kMostHeld = std::size_t{256} << 20U;
  constexpr std::size_t kOverhead = 1024;
  bytes += kOverhead;
  const std::size_t held = bytesHeld_ += bytes;
  if (held > (wanted ? kMostHeld : kMostHeld / 2)) {
    bytesHeld_ -= bytes;
    throw std::bad_alloc();
  }
  bytes_ += bytes;
}

InputData RecordedRequest::copyOf(InputData tensor)
{
  reserve(tensor.size);
  const Memory& whole =
      blocks_.emplace_back(std::make_unique<Block>(tensor.size, Place()))
          ->memory();
  const Device synchronous(kHost);
  std::size_t offset = 0;
  for (const Memory& piece : tensor.pieces) {
    synchronous.copy(whole.slice(offset, piece.size), piece);
    offset += piece.size;
  }
  tensor.setWhole(whole.slice(0, tensor.size));
  // It throws for bytes that do not make the shape.
  static_cast<void>(
      Tensor("", tensor.type, tensor.shape, whole.data, tensor.size));
  return tensor;
}

void RecordedRequest::noteOutput(
    const Port& port, const Shape& shape, const Memory& memory) noexcept
{
  carefully([&] {
    InputData& data = openOutputs_.emplace_back(OpenOutput{&port, {}}).data;
    data.present = true;
    data.type = port.type;
    data.shape = shape;
    data.setWhole(memory);
  });
}

void RecordedRequest::noteParameter(const Parameter& parameter) noexcept
{
  carefully([&] { openParameters_.push_back(parameter); });
}

void RecordedRequest::copyResponse(const std::exception_ptr& failure) noexcept
{
  carefully([&] {
    Json reply;
    if (failure) {
      reply.set("error", Json::string(Failure(failure).message()));
    } else {
      Json files(Json::Kind::Object);
      for (const OpenOutput& output : openOutputs_) {
        files.set(
            output.port->name,
            Json::string(concat({"output_", outputs_.size(), ".npy"})));
        outputs_.push_back(copyOf(output.data));
      }
      reply.set("outputs", std::move(files));
      reply.set("parameters", listOf(openParameters_));
    }
    reserve(reply.dump().size());
    replies_.push(std::move(reply));
  });
  openOutputs_.clear();
  openParameters_.clear();
}

void RecordedRequest::copyRest(Exchange& exchange) noexcept
{
  if (!inputsRead_ || exchange.inputs.empty() || exchange.cancelled()) {
    problem = kNotReplayable;
  }
  if (exchange.error || !exchange.streaming || !openOutputs_.empty() ||
      !openParameters_.empty()) {
    copyResponse(exchange.error);
  }
  carefully([&] {
    for (const InputData& input : exchange.inputs) {
      inputs_.push_back(input.sent() ? copyOf(input) : InputData());
    }
    requested_ = exchange.requested;
    if (!exchange.iterative) {
      sequence_.id = exchange.sequence.id;
      sequence_.start = exchange.sequence.start;
      sequence_.end = exchange.sequence.end;
    }
    id_ = exchange.id();
    parameters_ = exchange.parameters();
    reserve(id_.size() + listOf(parameters_).dump().size());
    streaming_ = exchange.streaming;
    error_ = exchange.error ? Failure(exchange.error).message() : "";
  });
}

int RecordedRequest::save(DumpFolder& folder, Json facts, FixedText& dump) const
{
  facts.set("seconds", {Json::Kind::Number, Parameter("", seconds).text()});
  facts.set("replies", replies_);
  std::string more = facts.dump();
  more.front() = ',';
  more.pop_back();
  return folder.save(
      {inputs_, requested_, sequence_, id_, parameters_, streaming_,
       failed() ? error_.c_str() : nullptr, &outputs_, more},
      dump);
}

}  // namespace triton_pipeline::detail
