// Echoes that report where their tensors lie, and what the backend allocated.
#include <dlfcn.h>
#include <triton_pipeline/pipeline.h>

#include <cstdint>

namespace tp = triton_pipeline;

namespace {

template <std::int64_t... Leading>
struct Inputs {
  tp::Input<std::int32_t, Leading..., -1> x{"X"};
  tp::OptionalInput<float, Leading..., -1> unused{
      "A_NAME_TOO_LONG_TO_BE_INLINE"};
};

template <std::int64_t... Leading>
struct Outputs {
  tp::Output<std::int32_t, Leading..., -1> y{"Y"};
  tp::Output<std::int64_t, Leading..., 3> facts{"ALLOCATIONS_AND_ADDRESSES"};
};

long allocationsSoFar()
{
  static const auto counter =
      reinterpret_cast<long (*)()>(dlsym(RTLD_DEFAULT, "backendAllocations"));
  return counter != nullptr ? counter() : -1;
}

template <std::int64_t... Leading>
void echo(const Inputs<Leading...>& in, Outputs<Leading...>& out)
{
  const auto y = out.y.assign(in.x);
  const auto facts = out.facts.allocate();
  for (std::size_t row = 0; row < facts.size(); row += 3) {
    facts[row] = allocationsSoFar();
    facts[row + 1] = reinterpret_cast<std::intptr_t>(in.x.data());
    facts[row + 2] = reinterpret_cast<std::intptr_t>(y.data());
  }
}

void allocating(const Inputs<>& in, Outputs<>& out)
{
  [[maybe_unused]] const std::string once(in.x.size() + 100, 'x');
  echo(in, out);
}

class EchoEach : public tp::Pipeline<Inputs<tp::Batch>, Outputs<tp::Batch>> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      echo<tp::Batch>(call.in, call.out);
    }
  }
};

}  // namespace

TRITON_PIPELINE_FUNCTION(echo<>)
TRITON_PIPELINE_FUNCTION(echo<tp::Batch>)
TRITON_PIPELINE_FUNCTION(allocating)
TRITON_PIPELINE(EchoEach)
