// Saves failed requests in the form that run_pipeline replays: a folder with
// request.json and one input_<n>.npy for each input. No name in it comes from a
// client or a tensor.
#pragma once

#include <chrono>
#include <mutex>

#include "device/device.h"
#include "ports/exchange.h"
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

 private:
  void write(Exchange& exchange, const char* error, const Device& device);
  bool hasRoomFor(std::uint64_t bytes);

  const LoadedModel& model_;
  const std::string folder_;
  const std::uint64_t limit_;

  std::mutex mutex_;
  std::uint64_t used_ = 0;
  std::optional<std::chrono::steady_clock::time_point> measured_;
  bool saidFull_ = false;
};

}  // namespace triton_pipeline::detail
