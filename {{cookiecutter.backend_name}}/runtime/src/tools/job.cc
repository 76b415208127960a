#include "tools/job.h"

#include <unistd.h>

#include <cstdio>

#include "core/files.h"
#include "hosts/local/local_config.h"
#include "services/dump_folder.h"
#include "tensor/npy.h"

namespace triton_pipeline::detail {
namespace {

Parameters recordedParameters(const Json& list)
{
  Parameters parameters;
  for (const Json& entry : list.items()) {
    const std::string& key = entry["key"].text();
    const Parameter text(key, entry["value"].text());
    const auto is = [&entry](Parameter::Kind kind) {
      return entry["kind"].text() == kParameterKinds[static_cast<int>(kind)];
    };
    if (is(Parameter::Kind::Integer)) {
      parameters.emplace_back(key, text.as<std::int64_t>());
    } else if (is(Parameter::Kind::Bool)) {
      parameters.emplace_back(key, text.as<bool>());
    } else if (is(Parameter::Kind::Double)) {
      parameters.emplace_back(key, text.as<double>());
    } else {
      parameters.push_back(text);
    }
  }
  return parameters;
}

SequenceId sequenceIdOf(const Json& id)
{
  return id.kind() == Json::Kind::String
             ? SequenceId(id.text())
             : SequenceId(Parameter("id", id.text()).as<std::uint64_t>());
}

Runner::Submission requestIn(const std::string& folder, const Json& manifest)
{
  Runner::Submission request;
  CallOptions& call = request.options;
  call.requestId = manifest["id"].text();
  call.parameters = recordedParameters(manifest["request_parameters"]);
  for (const Json& name : manifest["outputs"].items()) {
    call.outputs.push_back(name.text());
  }
  if (const Json& sequence = manifest["sequence"]; sequence.exists()) {
    call.sequenceId = sequenceIdOf(sequence["id"]);
    call.sequenceStart = sequence["start"].isTrue();
    call.sequenceEnd = sequence["end"].isTrue();
  }
  const Json& files = manifest["inputs"];
  for (const std::string& name : files.keys()) {
    request.inputs.push_back(
        readNpy(name, concat({folder, "/", files[name].text()})));
  }
  return request;
}

// Only a recording has the steps that built up a sequence's state.
void readEarlierSteps(const std::string& folder, const Json& manifest, Job& job)
{
  const std::string first =
      concat({folder, "/../", manifest["first_step"].text()});
  for (std::int64_t step = 0; step < manifest["step"].integer(); ++step) {
    const std::string earlier =
        folderOfStep(first, static_cast<std::size_t>(step));
    job.earlierSteps.push_back(requestIn(
        earlier, Json::parse(readFile(concat({earlier, "/", kDumpManifest})))));
  }
  if (job.earlierSteps.empty() && job.call.sequenceId &&
      !std::exchange(job.call.sequenceStart, true)) {
    std::fputs(
        "note: the request came in mid-sequence, and replays as a start\n",
        stderr);
  }
}

void readDump(const std::string& folder, const Json& manifest, Job& job)
{
  const std::int64_t format = manifest["format"].integer();
  if (format < 1 || format > kDumpFormat) {
    raise(
        {"it has format ", format, ", and this program reads 1 to ",
         kDumpFormat, "; update runtime/"});
  }
  job.runner.modelName = manifest["model"].text();
  job.runner.modelVersion = manifest["version"].integer(1);
  job.runner.pipeline = manifest["pipeline"].text();
  job.runner.parameters = recordedParameters(manifest["parameters"]);
  if (manifest["config"].exists()) {
    job.runner.configJson = manifest["config"].dump();
  }
  job.stream = manifest["stream"].isTrue();
  Runner::Submission request = requestIn(folder, manifest);
  job.inputs = std::move(request.inputs);
  job.call = std::move(request.options);
  readEarlierSteps(folder, manifest, job);
}

void readInputFiles(
    const std::string& folder, const Signature& signature, Job& job)
{
  std::vector<std::string> others = listFolder(folder);
  for (const Port& port : signature.inputs) {
    const std::string file = npyFileName(port.name);
    const std::string path = concat({folder, "/", file});
    if (fileExists(path)) {
      job.inputs.push_back(readNpy(port.name, path));
      others.erase(
          std::remove(others.begin(), others.end(), file), others.end());
    } else if (!port.optional && port.forClients) {
      raise(
          {"input \"", port.name, "\" (", port.describe(), ") needs the file ",
           path});
    }
  }
  // It may be an optional input, misspelt.
  for (const std::string& file : others) {
    if (file.size() > 4 && file.compare(file.size() - 4, 4, ".npy") == 0) {
      std::fprintf(
          stderr, "note: %s is not read; the inputs are %s\n", file.c_str(),
          listNames(signature.inputs).c_str());
    }
  }
}

// The model's folder in the build tree, or in the installed one.
std::string modelFolderNearby(const std::string& model)
{
  char program[4096] = {};
  if (readlink("/proc/self/exe", program, sizeof(program) - 1) > 0) {
    const std::string_view path = program;
    for (const char* step : {"/", "/../"}) {
      std::string folder = concat(
          {path.substr(0, path.rfind('/')), step, "model_repository/", model});
      if (isFolder(folder)) {
        return folder;
      }
    }
  }
  return ".";
}

void append(Parameters& to, const Parameters& more)
{
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

Job readJob(const CommandLine& line, const char* modelName)
{
  const bool hasFolder = line.eventSockets.empty();
  if (hasFolder && !isFolder(line.inputFolder)) {
    raise(
        {line.inputFolder,
         " is not a folder; give the one that holds the .npy files"});
  }
  Job job;
  job.runner.modelName = modelName;
  const std::string manifest = concat({line.inputFolder, "/", kDumpManifest});
  const bool isDump = hasFolder && fileExists(manifest);
  if (isDump) {
    try {
      readDump(line.inputFolder, Json::parse(readFile(manifest)), job);
    } catch (const Error& error) {
      raise({manifest, ": ", error.what()});
    }
  }
  if (const Parameter* named = findIn(line.parameters, "pipeline")) {
    job.runner.pipeline = named->text();
  }
  if (!line.pipeline.empty()) {
    job.runner.pipeline = line.pipeline;
  }
  job.runner.modelDirectory = line.modelFolder.empty()
                                  ? modelFolderNearby(job.runner.modelName)
                                  : line.modelFolder;
  if (!line.configFile.empty()) {
    job.runner.configFile = line.configFile;
    job.runner.configJson.clear();
    job.runner.parameters.clear();
  }
  append(job.runner.parameters, line.parameters);
  // What suits production would get in the way here.
  for (const Parameter& off : Parameters{
           {"dump_failed_requests", ""},
           {"exit_on_fatal", false},
           {"max_request_seconds", 0}}) {
    if (findIn(job.runner.parameters, off.key()) != nullptr) {
      job.runner.parameters.push_back(off);
    }
  }
  append(job.call.parameters, line.requestParameters);
  job.runner.modelVersion = line.modelVersion.value_or(job.runner.modelVersion);
  job.runner.device = line.device;
  job.runner.verbose = line.verbose;

  const ModelConfig config = localConfig(job.runner).model;
  job.configJson = config.json;
  if (hasFolder && !isDump) {
    readInputFiles(line.inputFolder, config.signature, job);
  }
  job.stream = job.stream || line.stream || config.streams;
  if ((line.sequence || config.sequences) && !job.call.sequenceId) {
    job.call.sequenceId = 1;
    job.call.sequenceStart = true;
    job.call.sequenceEnd = true;
  }
  return job;
}

CallOptions callForEvent(const Job& job, const Json& header)
{
  CallOptions call = job.call;
  call.requestId = header["id"].text();
  call.parameters = recordedParameters(header["parameters"]);
  for (const Json& name : header["outputs"].items()) {
    call.outputs.push_back(name.text());
  }
  if (header["start"].exists()) {
    call.sequenceId = sequenceIdOf(header["sequence"]);
    call.sequenceStart = header["start"].isTrue();
    call.sequenceEnd = header["end"].isTrue();
  }
  return call;
}

std::string npyFileName(std::string_view tensor)
{
  std::string name;
  for (const char letter : tensor) {
    if (letter == '/') {
      name += "%2F";
    } else if (letter == '%') {
      name += "%25";
    } else if (letter == '.' && name.empty()) {
      name += "%2E";
    } else {
      name += letter;
    }
  }
  return name + ".npy";
}

}  // namespace triton_pipeline::detail
