// Triton asks a whole library whether instances may start at once, so this
// pipeline has one to itself.
#include <atomic>

#include "gate.h"

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

namespace {

// Each instance waits until `together` of them have begun to start.
class Parallel : public tp::Pipeline<Inputs, Outputs> {
 public:
  static constexpr bool kParallelLoading = true;

  void initializePipeline() override
  {
    const auto begun = context().shared<std::atomic<int>>(tp::Scope::Model, [] {
      usleep(20'000);  // the others ask meanwhile
      return 0;
    });
    ++*begun;
    const int together = context().parameter<int>("together");
    gates::awaitFile("", [&] { return *begun >= together; });
    begun_ = begun;
  }

  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    out.y.set(*begun_);
  }

 private:
  std::shared_ptr<std::atomic<int>> begun_;
};

}  // namespace

TRITON_PIPELINE(Parallel)
