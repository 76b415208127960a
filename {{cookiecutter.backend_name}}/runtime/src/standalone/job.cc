#include "standalone/job.h"

#include <cstdio>

#include "replay/dumper.h"
#include "replay/files.h"
#include "replay/npy.h"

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

// The state that earlier requests built up is not in a dump.
void startRecordedSequence(const Json& sequence, CallOptions& call)
{
  const Json& id = sequence["id"];
  call.sequenceId =
      id.kind() == Json::Kind::String
          ? SequenceId(id.text())
          : SequenceId(Parameter("id", id.text()).as<std::uint64_t>());
  call.sequenceStart = true;
  call.sequenceEnd = sequence["end"].isTrue();
  if (!sequence["start"].isTrue()) {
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
  job.call.requestId = manifest["id"].text();
  job.call.parameters = recordedParameters(manifest["request_parameters"]);
  job.stream = manifest["stream"].isTrue();
  for (const Json& name : manifest["outputs"].items()) {
    job.call.outputs.push_back(name.text());
  }
  if (manifest["sequence"].exists()) {
    startRecordedSequence(manifest["sequence"], job.call);
  }
  const Json& files = manifest["inputs"];
  for (const std::string& name : files.keys()) {
    job.inputs.push_back(
        readNpy(name, concat({folder, "/", files[name].text()})));
  }
}

void readInputFiles(const std::string& folder, Job& job)
{
  const Signature signature =
      signatureOf(findRegistration(job.runner.pipeline));
  std::vector<std::string> others = listFolder(folder);
  for (const Port& port : signature.inputs) {
    const std::string file = npyFileName(port.name);
    const std::string path = concat({folder, "/", file});
    if (fileExists(path)) {
      job.inputs.push_back(readNpy(port.name, path));
      others.erase(
          std::remove(others.begin(), others.end(), file), others.end());
    } else if (!port.optional) {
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

void append(Parameters& to, const Parameters& more)
{
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace

Job readJob(const CommandLine& line, const char* modelName)
{
  if (!isFolder(line.inputFolder)) {
    raise(
        {line.inputFolder,
         " is not a folder; give the one that holds the .npy files"});
  }
  Job job;
  job.runner.modelName = modelName;
  const std::string manifest = concat({line.inputFolder, "/", kDumpManifest});
  const bool isDump = fileExists(manifest);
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
  if (!isDump) {
    readInputFiles(line.inputFolder, job);
  }
  append(job.runner.parameters, line.parameters);
  // What suits production would get in the way here.
  append(
      job.runner.parameters,
      {{"dump_failed_requests", ""}, {"exit_on_fatal", false}});
  append(job.call.parameters, line.requestParameters);
  job.runner.modelVersion = line.modelVersion.value_or(job.runner.modelVersion);
  job.runner.device = line.device;
  job.runner.verbose = line.verbose;
  job.stream = job.stream || line.stream;
  if (line.sequence && !job.call.sequenceId) {
    job.call.sequenceId = 1;
    job.call.sequenceStart = true;
    job.call.sequenceEnd = true;
  }
  return job;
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
