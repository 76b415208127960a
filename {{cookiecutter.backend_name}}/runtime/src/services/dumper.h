// Saves failed requests in the form that run_pipeline replays: a folder with
// request.json and one input_<n>.npy for each input. No name in it comes from a
// client or a tensor.
#pragma once

#include "core/files.h"
#include "device/device.h"
#include "ports/exchange.h"
#include "services/disk_budget.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

inline constexpr const char* kDumpManifest = "request.json";
inline constexpr std::int64_t kDumpFormat = 1;

// By Parameter::Kind.
inline constexpr const char* kParameterKinds[] = {
    "string", "integer", "bool", "double"};

class Dumper {
 public:
  Dumper(const LoadedModel& model, std::string folder, std::uint64_t limit);

  // Logs where the dump went, or why there is none.
  void save(Exchange& exchange, const Device& device) noexcept;

  // The same for a signal handler, which gets the words to log. It needs the
  // exchange's parameters() to have been read, and cannot reach GPU memory.
  FixedText saveInCrash(Exchange& exchange, const char* cause) noexcept;

 private:
  // Gives 0 and the dump's folder, or else an errno; EFBIG past the limit.
  int write(
      Exchange& exchange, const std::vector<InputData>& inputs,
      const char* error, FixedText& dump) noexcept;
  void writeManifest(
      FileWriter& file, Exchange& exchange, const char* error) const;

  const LoadedModel& model_;
  const std::string folder_;
  DiskBudget budget_;
  std::mutex mutex_;
  bool saidFull_ = false;
};

}  // namespace triton_pipeline::detail
