#include "services/dumper.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "core/failure.h"
#include "core/files.h"
#include "tensor/npy.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

constexpr std::string_view kDumpPrefix = "request-";
constexpr std::uint64_t kDiskBlock = 4096;

std::uint64_t bytesInDumps(const std::string& folder)
{
  std::uint64_t total = 0;
  for (const std::string& name : listFolder(folder)) {
    if (name.compare(0, kDumpPrefix.size(), kDumpPrefix) != 0) {
      continue;
    }
    const std::string dump = concat({folder, "/", name});
    total += kDiskBlock;
    for (const std::string& file : listFolder(dump)) {
      struct stat status{};
      if (stat(concat({dump, "/", file}).c_str(), &status) == 0) {
        total += static_cast<std::uint64_t>(status.st_size) + kDiskBlock;
      }
    }
  }
  return total;
}

// Only its owner can read it, because it holds a client's data.
std::string makeDumpFolder(const std::string& parent)
{
  const std::time_t now = std::time(nullptr);
  std::tm utc{};
  char stamp[32];
  std::strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &utc));
  makeFolders(parent);
  std::string path = concat({parent, "/", kDumpPrefix, stamp, "-XXXXXX"});
  if (mkdtemp(path.data()) == nullptr) {
    raiseFileError("make a folder in", parent);
  }
  return path;
}

void removeDump(const std::string& dump)
{
  for (const std::string& file : listFolder(dump)) {
    unlink(concat({dump, "/", file}).c_str());
  }
  rmdir(dump.c_str());
}

std::string dumpFileName(std::size_t position)
{
  return concat({"input_", position, ".npy"});
}

Tensor inputOnHost(
    const InputData& input, const Port& port, const Device& device)
{
  const auto block = std::make_shared<const Block>(input.size, Place());
  std::size_t offset = 0;
  for (const Memory& piece : input.pieces) {
    device.copy(block->memory().slice(offset, piece.size), piece);
    if (piece.place.onGpu()) {
      device.wait();
    }
    offset += piece.size;
  }
  return tensorIn(block, port.name, port.type, input.shape);
}

Json listParameters(const Parameters& parameters)
{
  Json list(Json::Kind::Array);
  for (const Parameter& parameter : parameters) {
    Json entry;
    entry.set("key", Json::string(parameter.key()));
    entry.set(
        "kind",
        Json::string(kParameterKinds[static_cast<int>(parameter.kind())]));
    entry.set("value", Json::string(parameter.text()));
    list.push(std::move(entry));
  }
  return list;
}

std::string manifestOf(
    Exchange& exchange, const ModelConfig& model, const Tensors& inputs,
    const char* error)
{
  Json files(Json::Kind::Object);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    files.set(inputs[i].name(), Json::string(dumpFileName(i)));
  }
  Json outputs(Json::Kind::Array);
  for (const Port& port : model.signature.outputs) {
    if (exchange.requested[port.index] != 0) {
      outputs.push(Json::string(port.name));
    }
  }
  Json manifest;
  manifest.set("format", Json::number(kDumpFormat));
  manifest.set("error", Json::string(error));
  manifest.set("model", Json::string(model.name));
  manifest.set("version", Json::number(model.version));
  manifest.set("pipeline", Json::string(model.signature.pipeline));
  manifest.set("parameters", listParameters(model.parameters));
  manifest.set("config", Json::parse(model.json));
  manifest.set("id", Json::string(exchange.id()));
  manifest.set("request_parameters", listParameters(exchange.parameters()));
  manifest.set("inputs", std::move(files));
  manifest.set("outputs", std::move(outputs));
  manifest.set("stream", Json::boolean(exchange.streaming));
  if (const SequenceId& id = exchange.sequence.id) {
    const auto kind = id.isString() ? Json::Kind::String : Json::Kind::Number;
    Json sequence;
    sequence.set("id", Json(kind, id.str()));
    sequence.set("start", Json::boolean(exchange.sequence.start));
    sequence.set("end", Json::boolean(exchange.sequence.end));
    manifest.set("sequence", std::move(sequence));
  }
  return manifest.dump() + "\n";
}

}  // namespace

Dumper::Dumper(
    const LoadedModel& model, std::string folder, std::uint64_t limit)
    : model_(model), folder_(std::move(folder)), limit_(limit)
{
  // Better known at load than when the one bad event comes.
  const std::exception_ptr error =
      attempt([this] { removeDump(makeDumpFolder(folder_)); });
  if (error) {
    raise({"parameter \"dump_failed_requests\": ", Failure(error).message()});
  }
}

void Dumper::save(Exchange& exchange, const Device& device) noexcept
{
  const Failure failure(exchange.error);
  if (exchange.inputs.empty() || failure.code() == ErrorCode::Cancelled) {
    return;
  }
  const std::exception_ptr error = attempt([&] {
    const std::lock_guard lock(mutex_);
    write(exchange, failure.message(), device);
  });
  if (error) {
    model_.log(
        LogLevel::Warning,
        {"a failed request was not saved: ", Failure(error).message()});
  }
}

void Dumper::write(Exchange& exchange, const char* error, const Device& device)
{
  std::uint64_t size = 0;
  Tensors inputs;
  for (const Port& port : model_.config().signature.inputs) {
    const InputData& input = exchange.inputs[port.index];
    if (input.present) {
      if (!hasRoomFor(size + input.size)) {
        return;
      }
      size += npySize(inputs.emplace_back(inputOnHost(input, port, device)));
    }
  }
  const std::string manifest =
      manifestOf(exchange, model_.config(), inputs, error);
  size += manifest.size() + 2 * kDiskBlock;
  if (!hasRoomFor(size)) {
    return;
  }
  const std::string dump = makeDumpFolder(folder_);
  try {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      writeNpy(inputs[i], concat({dump, "/", dumpFileName(i)}));
    }
    FileWriter(concat({dump, "/", kDumpManifest})).write(manifest).close();
  } catch (...) {
    removeDump(dump);
    throw;
  }
  used_ += size;
  saidFull_ = false;
  model_.log(
      LogLevel::Warning,
      {"saved a failed request; replay it with: run_pipeline ", dump});
}

// Measures now and then, as others may add to the folder or clear it.
bool Dumper::hasRoomFor(std::uint64_t bytes)
{
  const auto now = std::chrono::steady_clock::now();
  if (!measured_ || now - *measured_ > std::chrono::seconds(5)) {
    used_ = bytesInDumps(folder_);
    measured_ = std::chrono::steady_clock::now();
  }
  const bool room = bytes <= limit_ && used_ <= limit_ - bytes;
  if (!room && !std::exchange(saidFull_, true)) {
    model_.log(
        LogLevel::Warning, {"a failed request was not saved, because ", folder_,
                            " would exceed dump_limit_bytes (", limit_, ")"});
  }
  return room;
}

}  // namespace triton_pipeline::detail
