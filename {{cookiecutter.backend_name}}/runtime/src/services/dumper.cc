#include "services/dumper.h"

#include <algorithm>
#include <cerrno>
#include <list>
#include <utility>

namespace triton_pipeline::detail {
namespace {

bool isOnGpu(const InputData& input) noexcept
{
  return input.present &&
         std::any_of(
             input.pieces.begin(), input.pieces.end(),
             [](const Memory& piece) { return piece.place.onGpu(); });
}

// Its pieces then point into `blocks`.
void bringToHost(
    InputData& input, const Device& device, std::list<Block>& blocks)
{
  for (Memory& piece : input.pieces) {
    const Memory& copy = blocks.emplace_back(piece.size, Place()).memory();
    device.copy(copy, piece);
    device.wait();
    piece = copy;
  }
}

constexpr const char* kNotSaved = "a failed request was not saved";

}  // namespace

void Dumper::save(Exchange& exchange, const Device& device) noexcept
{
  const Failure failure(exchange.error);
  if (exchange.inputs.empty() || failure.code() == ErrorCode::Cancelled) {
    return;
  }
  const std::exception_ptr error = attempt([&] {
    const std::lock_guard lock(mutex_);
    folder_.budget().refresh();
    exchange.parameters();
    std::vector<InputData> inputs = exchange.inputs;
    std::list<Block> copies;
    for (InputData& input : inputs) {
      if (isOnGpu(input) && folder_.budget().hasRoomFor(input.size)) {
        bringToHost(input, device, copies);
      }
    }
    makeFolders(folder_.path());
    FixedText dump;
    const bool tooLarge = std::any_of(inputs.begin(), inputs.end(), isOnGpu);
    const int cause =
        tooLarge ? EFBIG : write(exchange, inputs, failure.message(), dump);
    const bool said = std::exchange(saidFull_, cause == EFBIG);
    if (cause == 0) {
      model_.log(LogLevel::Warning, {kSavedFailure, dump.view()});
    } else if (cause != EFBIG) {
      errno = cause;
      raiseFileError("write in", folder_.path());
    } else if (!said) {
      model_.log(
          LogLevel::Warning,
          {kNotSaved, ", because ", folder_.path(),
           " would exceed dump_limit_bytes (", folder_.budget().limit(), ")"});
    }
  });
  if (error) {
    model_.log(LogLevel::Warning, {kNotSaved, ": ", Failure(error).message()});
  }
}

FixedText Dumper::saveInCrash(Exchange& exchange, const char* cause) noexcept
{
  if (std::any_of(exchange.inputs.begin(), exchange.inputs.end(), isOnGpu)) {
    return FixedText({kNotSaved, ", because its inputs are in GPU memory"});
  }
  FixedText dump;
  const int error = write(exchange, exchange.inputs, cause, dump);
  if (error == 0) {
    return FixedText({kSavedFailure, dump.view()});
  }
  return FixedText(
      {kNotSaved, error == EFBIG
                      ? ", because of dump_limit_bytes"
                      : ", because its folder could not be written"});
}

int Dumper::write(
    Exchange& exchange, const std::vector<InputData>& inputs, const char* error,
    FixedText& dump) noexcept
{
  int cause = EIO;
  attempt([&] {
    cause = folder_.save(
        {inputs, exchange.requested, exchange.sequence, exchange.id(),
         exchange.parameters(), exchange.streaming, error},
        dump);
  });
  return cause;
}

}  // namespace triton_pipeline::detail
