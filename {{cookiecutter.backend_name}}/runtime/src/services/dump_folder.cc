#include "services/dump_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>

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

// It is hidden until it is whole. Only its owner can read it, because it holds
// a client's data.
bool makeHiddenFolder(const std::string& parent, FixedText& hidden) noexcept
{
  addUtcStamp(hidden.add({parent, "/.", kDumpPrefix}));
  return mkdtemp(hidden.add({"-XXXXXX"}).data()) != nullptr;
}

bool makePrivate(const FixedText& file) noexcept
{
  return chmod(file.c_str(), 0600) == 0;
}

// Calls visit(tensor, its file) until that gives false.
template <typename Visit>
bool forEachTensor(
    const DumpedRequest& request, const FixedText& folder, Visit visit) noexcept
{
  const auto inSide = [&](const std::vector<InputData>& tensors,
                          const char* side) {
    std::size_t position = 0;
    return std::all_of(
        tensors.begin(), tensors.end(), [&](const InputData& each) {
          return !each.sent() ||
                 visit(
                     TensorPieces{
                         each.type, each.shape, each.pieces.data(),
                         each.pieces.size()},
                     FixedText({folder.view(), side, position++, ".npy"}));
        });
  };
  return inSide(request.inputs, "/input_") &&
         (request.outputs == nullptr || inSide(*request.outputs, "/output_"));
}

void removeDump(const DumpedRequest& request, const FixedText& folder) noexcept
{
  forEachTensor(
      request, folder,
      [](const TensorPieces& /*tensor*/, const FixedText& file) {
        unlink(file.c_str());
        unlink(FixedText({file.view(), kLengthsSuffix}).c_str());
        return true;
      });
  unlink(FixedText({folder.view(), "/", kDumpManifest}).c_str());
  rmdir(folder.c_str());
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

}  // namespace

Json listOf(const Parameters& parameters)
{
  Json list(Json::Kind::Array);
  for (const Parameter& parameter : parameters) {
    const char* kind = kParameterKinds[static_cast<int>(parameter.kind())];
    Json entry;
    entry.set("key", Json::string(parameter.key()));
    entry.set("kind", Json::string(kind));
    entry.set("value", Json::string(parameter.text()));
    list.push(std::move(entry));
  }
  return list;
}

std::string folderOfStep(const std::string& first, std::size_t step)
{
  char ending[24];
  std::snprintf(ending, sizeof(ending), "-%06zu", step);
  return step == 0 ? first : first + ending;
}

DumpFolder::DumpFolder(
    const LoadedModel& model, const char* key, std::string path)
    : config_(model.config()),
      path_(std::move(path)),
      budget_(path_, config_.settings.dumpLimitBytes)
{
  // Better known at load than when the one bad event comes.
  const std::exception_ptr error = attempt([this] {
    makeFolders(path_);
    FixedText trial;
    if (!makeHiddenFolder(path_, trial)) {
      raiseFileError("make a folder in", path_);
    }
    rmdir(trial.c_str());
  });
  if (error) {
    const Failure failure(error);
    const std::string message =
        concat({"parameter \"", key, "\": ", failure.message()});
    if (failure.code() != ErrorCode::Unavailable) {
      raise({message});
    }
    // A full disk must not stop a server.
    model.log(LogLevel::Warning, {message});
  }
  budget_.refresh();
}

int DumpFolder::save(const DumpedRequest& request, FixedText& dump) noexcept
{
  const std::uint64_t size = sizeOf(request);
  if (!budget_.hasRoomFor(size)) {
    return EFBIG;
  }
  FixedText hidden;
  if (!makeHiddenFolder(path_, hidden)) {
    return errno;
  }
  if (dump.view().empty()) {
    dump.add({path_, "/", hidden.view().substr(path_.size() + 2)});
  }
  bool whole = forEachTensor(
      request, hidden, [](const TensorPieces& tensor, const FixedText& file) {
        return writeNpy(tensor, file.c_str()) && makePrivate(file);
      });
  if (whole) {
    const FixedText manifest({hidden.view(), "/", kDumpManifest});
    FileWriter file(manifest.c_str());
    errno = EIO;
    whole = !attempt([&] { writeManifest(file, request); }) && file.close() &&
            makePrivate(manifest) &&
            std::rename(hidden.c_str(), dump.c_str()) == 0;
  }
  if (!whole) {
    const int cause = errno;
    removeDump(request, hidden);
    return cause;
  }
  budget_.spend(size);
  return 0;
}

// The manifest has the config's parameters twice, and an escape takes 6 bytes.
std::uint64_t DumpFolder::sizeOf(const DumpedRequest& request) const noexcept
{
  std::uint64_t size = 2 * config_.json.size() + 2 * kDiskBlock +
                       6 * request.id.size() + request.more.size();
  for (const Parameter& each : request.parameters) {
    size += 6 * (each.key().size() + each.text().size() + 8);
  }
  forEachTensor(
      request, {},
      [&size](const TensorPieces& tensor, const FixedText& /*file*/) {
        const auto more = std::min<std::uint64_t>(npySize(tensor), INT64_MAX);
        size = std::min<std::uint64_t>(size + more, INT64_MAX);
        return true;
      });
  return size;
}

void DumpFolder::writeManifest(
    FileWriter& file, const DumpedRequest& request) const
{
  const ModelConfig& model = config_;
  file.write({"{\"format\":", kDumpFormat});
  if (request.error != nullptr) {
    writeQuoted(file, ",\"error\":", request.error);
  }
  writeQuoted(file, ",\"model\":", model.name);
  file.write({",\"version\":", model.version, ",\"config\":", model.json});
  writeQuoted(file, ",\"pipeline\":", model.signature.pipeline);
  writeParameters(file, ",\"parameters\":", model.parameters);
  writeQuoted(file, ",\"id\":", request.id);
  writeParameters(file, ",\"request_parameters\":", request.parameters);
  file.write({",\"inputs\":{"});
  std::size_t position = 0;
  for (const Port& port : model.signature.inputs) {
    if (request.inputs[port.index].sent()) {
      writeQuoted(file, position == 0 ? "" : ",", port.name);
      file.write({":\"input_", position++, ".npy\""});
    }
  }
  file.write({"},\"outputs\":["});
  const char* separator = "";
  for (const Port& port : model.signature.outputs) {
    if (request.requested[port.index] != 0) {
      writeQuoted(file, std::exchange(separator, ","), port.name);
    }
  }
  file.write({"],\"stream\":", request.streaming ? "true" : "false"});
  if (request.sequence.id) {
    writeSequence(file, request.sequence);
  }
  file.write({request.more, "}\n"});
}

}  // namespace triton_pipeline::detail
