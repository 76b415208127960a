#include "services/dumper.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <list>
#include <utility>

#include "core/failure.h"
#include "tensor/npy.h"

namespace triton_pipeline::detail {
namespace {

// As in 20270114T093012Z. gmtime would take a lock.
void addUtcStamp(FixedText& text) noexcept
{
  constexpr std::time_t kDay = 24 * std::time_t{3600};
  const std::time_t now = std::time(nullptr);
  std::time_t day = now / kDay;
  int year = 1970;
  int month = 0;
  for (;;) {
    const bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    const int lengths[] = {
        31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (day < lengths[month]) {
      break;
    }
    day -= lengths[month];
    month = (month + 1) % 12;
    year += month == 0 ? 1 : 0;
  }
  const auto twoDigits = [&text](std::time_t number) {
    text.add({number / 10, number % 10});
  };
  text.add({year});
  twoDigits(month + 1);
  twoDigits(day + 1);
  text.add({"T"});
  twoDigits(now % kDay / 3600);
  twoDigits(now % 3600 / 60);
  twoDigits(now % 60);
  text.add({"Z"});
}

// Only its owner can read it, because it holds a client's data.
bool makeDumpFolder(const std::string& parent, FixedText& dump) noexcept
{
  addUtcStamp(dump.add({parent, "/", kDumpPrefix}));
  return mkdtemp(dump.add({"-XXXXXX"}).data()) != nullptr;
}

FixedText inputFile(const FixedText& dump, std::size_t position) noexcept
{
  return FixedText({dump.view(), "/input_", position, ".npy"});
}

void removeDump(const FixedText& dump, std::size_t inputs) noexcept
{
  for (std::size_t position = 0; position < inputs; ++position) {
    FixedText file = inputFile(dump, position);
    unlink(file.c_str());
    unlink(file.add({kLengthsSuffix}).c_str());
  }
  unlink(FixedText({dump.view(), "/", kDumpManifest}).c_str());
  rmdir(dump.c_str());
}

TensorPieces piecesOf(const InputData& input) noexcept
{
  return {input.type, input.shape, input.pieces.data(), input.pieces.size()};
}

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

void writeQuoted(FileWriter& file, const char* before, std::string_view text)
{
  file.write({before});
  spellJsonString(text, [&file](std::string_view part) { file.write({part}); });
}

void writeParameters(
    FileWriter& file, const char* before, const Parameters& parameters)
{
  file.write({before, "["});
  for (const Parameter& parameter : parameters) {
    writeQuoted(
        file, &parameter == parameters.data() ? "{\"key\":" : ",{\"key\":",
        parameter.key());
    writeQuoted(
        file,
        ",\"kind\":", kParameterKinds[static_cast<int>(parameter.kind())]);
    writeQuoted(file, ",\"value\":", parameter.text());
    file.write({"}"});
  }
  file.write({"]"});
}

void writeSequence(FileWriter& file, const SequenceStep& step)
{
  file.write({R"(,"sequence":{"id":)"});
  if (step.id.isString()) {
    writeQuoted(file, "", step.id.text());
  } else {
    file.write({step.id.number()});
  }
  file.write(
      {",\"start\":", step.start ? "true" : "false",
       ",\"end\":", step.end ? "true}" : "false}"});
}

constexpr const char* kSaved =
    "saved a failed request; replay it with: run_pipeline ";
constexpr const char* kNotSaved = "a failed request was not saved";

}  // namespace

Dumper::Dumper(
    const LoadedModel& model, std::string folder, std::uint64_t limit)
    : model_(model), folder_(std::move(folder)), budget_(folder_, limit)
{
  // Better known at load than when the one bad event comes.
  const std::exception_ptr error = attempt([this] {
    makeFolders(folder_);
    FixedText trial;
    if (!makeDumpFolder(folder_, trial)) {
      raiseFileError("make a folder in", folder_);
    }
    rmdir(trial.c_str());
  });
  if (error) {
    const Failure failure(error);
    const std::string message =
        concat({"parameter \"dump_failed_requests\": ", failure.message()});
    if (failure.code() != ErrorCode::Unavailable) {
      raise({message});
    }
    model_.log(
        LogLevel::Warning, {message});  // a full disk must not stop a server
  }
  budget_.refresh();
}

void Dumper::save(Exchange& exchange, const Device& device) noexcept
{
  const Failure failure(exchange.error);
  if (exchange.inputs.empty() || failure.code() == ErrorCode::Cancelled) {
    return;
  }
  const std::exception_ptr error = attempt([&] {
    const std::lock_guard lock(mutex_);
    budget_.refresh();
    exchange.parameters();
    std::vector<InputData> inputs = exchange.inputs;
    std::list<Block> copies;
    for (InputData& input : inputs) {
      if (isOnGpu(input) && budget_.hasRoomFor(input.size)) {
        bringToHost(input, device, copies);
      }
    }
    makeFolders(folder_);
    FixedText dump;
    const bool tooLarge = std::any_of(inputs.begin(), inputs.end(), isOnGpu);
    const int cause =
        tooLarge ? EFBIG : write(exchange, inputs, failure.message(), dump);
    const bool said = std::exchange(saidFull_, cause == EFBIG);
    if (cause == 0) {
      model_.log(LogLevel::Warning, {kSaved, dump.view()});
    } else if (cause != EFBIG) {
      errno = cause;
      raiseFileError("write in", folder_);
    } else if (!said) {
      model_.log(
          LogLevel::Warning,
          {kNotSaved, ", because ", folder_, " would exceed dump_limit_bytes (",
           budget_.limit(), ")"});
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
    return FixedText({kSaved, dump.view()});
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
  // The manifest has the config's parameters twice, and an escape takes 6
  // bytes.
  std::uint64_t size = 2 * model_.config().json.size() + 2 * kDiskBlock;
  if (attempt([&] {
        size += 6 * exchange.id().size();
        for (const Parameter& each : exchange.parameters()) {
          size += 6 * (each.key().size() + each.text().size() + 8);
        }
      })) {
    return EIO;
  }
  for (const InputData& input : inputs) {
    const std::uint64_t more = input.sent() ? npySize(piecesOf(input)) : 0;
    size = std::min<std::uint64_t>(
        size + std::min<std::uint64_t>(more, INT64_MAX), INT64_MAX);
  }
  if (!budget_.hasRoomFor(size)) {
    return EFBIG;
  }
  if (!makeDumpFolder(folder_, dump)) {
    return errno;
  }
  std::size_t position = 0;
  bool whole =
      std::all_of(inputs.begin(), inputs.end(), [&](const InputData& input) {
        return !input.sent() ||
               writeNpy(piecesOf(input), inputFile(dump, position++).c_str());
      });
  if (whole) {
    FileWriter file(FixedText({dump.view(), "/", kDumpManifest}).c_str());
    errno = EIO;
    whole =
        !attempt([&] { writeManifest(file, exchange, error); }) && file.close();
  }
  if (!whole) {
    const int cause = errno;
    removeDump(dump, position);
    return cause;
  }
  budget_.spend(size);
  return 0;
}

void Dumper::writeManifest(
    FileWriter& file, Exchange& exchange, const char* error) const
{
  const ModelConfig& model = model_.config();
  file.write({"{\"format\":", kDumpFormat});
  writeQuoted(file, ",\"error\":", error);
  writeQuoted(file, ",\"model\":", model.name);
  file.write({",\"version\":", model.version, ",\"config\":", model.json});
  writeQuoted(file, ",\"pipeline\":", model.signature.pipeline);
  writeParameters(file, ",\"parameters\":", model.parameters);
  writeQuoted(file, ",\"id\":", exchange.id());
  writeParameters(file, ",\"request_parameters\":", exchange.parameters());
  file.write({",\"inputs\":{"});
  std::size_t position = 0;
  for (const Port& port : model.signature.inputs) {
    if (exchange.inputs[port.index].sent()) {
      writeQuoted(file, position == 0 ? "" : ",", port.name);
      file.write({":\"input_", position++, ".npy\""});
    }
  }
  file.write({"},\"outputs\":["});
  const char* separator = "";
  for (const Port& port : model.signature.outputs) {
    if (exchange.requested[port.index] != 0) {
      writeQuoted(file, std::exchange(separator, ","), port.name);
    }
  }
  file.write({"],\"stream\":", exchange.streaming ? "true" : "false"});
  if (exchange.sequence.id) {
    writeSequence(file, exchange.sequence);
  }
  file.write({"}\n"});
}

}  // namespace triton_pipeline::detail
