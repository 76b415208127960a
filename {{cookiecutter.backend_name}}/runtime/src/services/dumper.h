// Saves the requests that a pipeline fails, for dump_failed_requests.
#pragma once

#include "device/device.h"
#include "services/dump_folder.h"

namespace triton_pipeline::detail {

inline constexpr const char* kSavedFailure =
    "saved a failed request; replay it with: run_pipeline ";

class Dumper {
 public:
  explicit Dumper(const LoadedModel& model)
      : model_(model),
        folder_(
            model, "dump_failed_requests", model.config().settings.dumpFolder)
  {
  }

  // Logs where the dump went, or why there is none.
  void save(Exchange& exchange, const Device& device) noexcept;

  // The same for a signal handler, which gets the words to log. It needs the
  // exchange's parameters() to have been read, and cannot reach GPU memory.
  FixedText saveInCrash(Exchange& exchange, const char* cause) noexcept;

 private:
  // As DumpFolder::save.
  int write(
      Exchange& exchange, const std::vector<InputData>& inputs,
      const char* error, FixedText& dump) noexcept;

  const LoadedModel& model_;
  DumpFolder folder_;
  std::mutex mutex_;
  bool saidFull_ = false;
};

}  // namespace triton_pipeline::detail
