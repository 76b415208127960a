// The config that a Runner serves: the model's own, with its options on top.
#pragma once

#include <triton_pipeline/runner.h>

#include "model/config.h"

namespace triton_pipeline::detail {

struct LocalConfig {
  ModelConfig model;
  bool limitsRows = false;  // whether anything gave a max_batch_size
  std::string warning;      // why a config was passed over
};

LocalConfig localConfig(const RunnerOptions& options);

}  // namespace triton_pipeline::detail
