// One instance of a model in this process: it makes the pipeline object, has
// the scheduler feed it, and destroys it.
#pragma once

#include "engine/scheduler.h"
#include "ports/instance.h"

namespace triton_pipeline::detail {

class Engine final : public Instance {
 public:
  Engine(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover);
  ~Engine() override;

  Execution execute(Exchanges exchanges) noexcept override
  {
    return scheduler_.execute(*pipeline_, exchanges);
  }
  void requireReady() const override;
  bool stillRunning() noexcept override { return scheduler_.stillRunning(); }
  bool timedOut() const noexcept { return scheduler_.timedOut(); }

 private:
  void destroyPipeline() noexcept;

  const Registration& registration_;
  Environment environment_;
  const std::unique_ptr<Mover> mover_;
  Health health_;
  Context context_;
  Scheduler scheduler_;
  std::unique_ptr<PipelineBase> pipeline_;

  friend PipelineBase;
  friend bool sendOutputs(const PipelineBase& pipeline, const void* outputs);
  friend RequestRef currentRequestOf(const PipelineBase& pipeline);
};

}  // namespace triton_pipeline::detail
