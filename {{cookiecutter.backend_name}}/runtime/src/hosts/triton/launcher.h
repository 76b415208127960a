// Where a model's pipeline runs. The build links launchers/in_process.cc or
// launchers/worker.cc for this.
#pragma once

#include "engine/mover.h"
#include "ports/instance.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  // Of the file that has the pipeline's code, as `readelf -n` shows it.
  virtual std::string buildId() const = 0;
  virtual Signature describe(const std::string& pipeline) = 0;
  virtual std::unique_ptr<Instance> start(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover) = 0;
};

// `folder` is where Triton found this library for the model.
std::unique_ptr<Launcher> makeLauncher(
    Host& host, const ModelIdentity& model, const std::string& folder);

// Triton asks once for the whole library, before it has any model.
bool pipelinesUseCuda() noexcept;
bool pipelinesLoadInParallel();

}  // namespace triton_pipeline::detail
