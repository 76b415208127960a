// An instance whose pipeline runs in a worker. It starts another when one dies,
// and finds the request that caused it.
#pragma once

#include <thread>

#include "hosts/process/proxy/worker.h"

namespace triton_pipeline::detail {

class Supervisor final : public Instance {
 public:
  // Throws where the first worker does not start.
  Supervisor(
      const WorkerProgram& program, LoadedModel& model, std::string name,
      int device, const MoverFactory& makeMover);
  ~Supervisor() override;

  Execution execute(Exchanges exchanges) noexcept override;
  void requireReady() const override;

 private:
  void supervise() noexcept;
  double patience() const noexcept;
  void askToEnd(Worker& worker) const noexcept;
  bool backOff(const std::exception_ptr& error, unsigned failures);
  void requireUp() const;  // under the mutex
  std::shared_ptr<Worker> awaitWorker();

  bool read(Exchange& exchange) const noexcept;
  void runApart(Exchanges batch, Execution& whole) noexcept;
  void runTogether(Exchanges batch, Execution& whole) noexcept;
  Worker::Outcome run(
      Exchanges batch, bool apart, Execution& whole,
      std::vector<LostRequest>& lost) noexcept;
  void failWithWorker(
      Exchange& exchange, const std::exception_ptr& death) const noexcept;

  const WorkerProgram& program_;
  LoadedModel& model_;
  const std::string name_;
  const int device_;
  const Device host_{kHost};
  const std::unique_ptr<Mover> mover_;
  Series& restarts_;
  double firstStartSeconds_ = 0;
  std::vector<Exchange*> batch_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Worker> worker_;
  std::exception_ptr downFor_;  // while workers keep dying as they start
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace triton_pipeline::detail
