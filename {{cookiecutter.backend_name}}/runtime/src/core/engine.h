// One instance of a model: it owns the pipeline object, and turns batches of
// requests into calls of it.
#pragma once

#include <atomic>
#include <thread>

#include "core/frame_pool.h"
#include "core/health.h"
#include "services/loaded_model.h"

namespace triton_pipeline::detail {

using MoverFactory = std::function<std::unique_ptr<Mover>(const Device&)>;

// What Triton's batch statistics want. No rows: the pipeline was not called.
struct Execution {
  std::size_t rows = 0;
  Timing timing;
};

class Engine {
 public:
  Engine(
      LoadedModel& model, std::string name, int device,
      const MoverFactory& makeMover);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Ends every exchange, now or through a Deferred. Reorders the array.
  Execution execute(Exchanges exchanges) noexcept;

  LoadedModel& model() const noexcept { return model_; }
  const Settings& settings() const noexcept { return model_.settings(); }
  const Signature& signature() const noexcept
  {
    return model_.setup().signature;
  }
  const std::string& name() const noexcept { return name_; }
  const Device& device() const noexcept { return device_; }
  const Mover& mover() const noexcept { return *mover_; }
  const Health& health() const noexcept { return health_; }
  FramePool& frames() noexcept { return frames_; }
  Context& context() noexcept { return context_; }

  // While it lasts, this thread works for a deferred request.
  class Answering {
   public:
    explicit Answering(Frame& frame) noexcept;
    Answering(const Answering&) = delete;
    Answering& operator=(const Answering&) = delete;
    ~Answering();

   private:
    Frame* outer_;
  };

  void noteDeferring() noexcept { defers_ = true; }

  // callersFrame is the frame that this thread is known to work on, or null.
  // currentFrame also serves threads that runPipeline shares its work with.
  Frame& currentFrame() const;
  Frame* callersFrame() const noexcept;

  // Holds a shared object for as long as the instance lives.
  void keep(const SharedStore::Object& object);

  // Takes the instance out of service if the error is fatal.
  void inspect(const std::exception_ptr& error) noexcept;
  void exitIfAsked() const noexcept;

  void recordFailure(Exchange& exchange) noexcept;
  static void end(Exchange& exchange, const Timing& timing) noexcept;

 private:
  bool admit(Exchange& exchange) noexcept;
  void turnAway(Exchange& exchange, const std::exception_ptr& error) noexcept;
  std::size_t moveJoinableToFront(Exchanges exchanges) const noexcept;
  Frame* open(Exchanges exchanges, bool repeatable) noexcept;
  void runJoined(Exchanges exchanges) noexcept;
  void runTogether(Exchanges exchanges) noexcept;
  void runAgainAlone(Exchanges exchanges) noexcept;
  template <typename Work>
  std::exception_ptr compute(Timing& timing, Work work) noexcept;
  void destroyPipeline() noexcept;

  LoadedModel& model_;
  const std::string name_;
  const Device device_;
  const std::unique_ptr<Mover> mover_;
  Health health_;
  Context context_;
  std::mutex keptMutex_;
  std::vector<SharedStore::Object> kept_;
  FramePool frames_;
  Sequences sequences_;
  std::unique_ptr<PipelineBase> pipeline_;

  Execution execution_;
  std::size_t executions_ = 0;
  std::vector<Frame*> together_;
  std::atomic<bool> defers_{false};
  std::atomic<Frame*> current_{nullptr};
  std::atomic<std::thread::id> executingThread_{std::thread::id()};
};

}  // namespace triton_pipeline::detail
