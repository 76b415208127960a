// A folder of saved requests, in the form that run_pipeline replays. Each is a
// folder with request.json and an .npy file for each tensor. No name in it
// comes from a client or a tensor.
#pragma once

#include "core/files.h"
#include "ports/exchange.h"
#include "services/disk_budget.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

inline constexpr const char* kDumpManifest = "request.json";
inline constexpr std::int64_t kDumpFormat = 1;

// By Parameter::Kind.
inline constexpr const char* kParameterKinds[] = {
    "string", "integer", "bool", "double"};

// As a manifest lists them.
Json listOf(const Parameters& parameters);

// Where a later step of a recorded sequence is, given the first step's folder.
std::string folderOfStep(const std::string& first, std::size_t step);

// All in host memory.
struct DumpedRequest {
  const std::vector<InputData>& inputs;
  const std::vector<std::uint8_t>& requested;
  const SequenceStep& sequence;
  std::string_view id;
  const Parameters& parameters;
  bool streaming;
  const char* error;  // or null

  // For a recording: the files output_<n>.npy, and further members of the
  // manifest, each after a comma.
  const std::vector<InputData>* outputs = nullptr;
  std::string_view more = {};
};

class DumpFolder {
 public:
  // `key` is the parameter that names the folder.
  DumpFolder(const LoadedModel& model, const char* key, std::string path);

  // Gives 0, or else an errno; EFBIG past the limit. An empty `dump` gets a new
  // name. Safe in a signal handler.
  int save(const DumpedRequest& request, FixedText& dump) noexcept;

  const std::string& path() const noexcept { return path_; }
  DiskBudget& budget() noexcept { return budget_; }

 private:
  std::uint64_t sizeOf(const DumpedRequest& request) const noexcept;
  void writeManifest(FileWriter& file, const DumpedRequest& request) const;

  const ModelConfig& config_;
  const std::string path_;
  DiskBudget budget_;
};

}  // namespace triton_pipeline::detail
