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

constexpr auto N = tp::Dim<'N'>;

struct ListInputs {
  tp::Input<std::int32_t, N, 2> x{"X"};
  tp::Input<std::int32_t, -1> offsets{"OFFSETS"};
  tp::Input<std::int32_t, -1> state{"STATE"};
};

struct ListOutputs {
  tp::Output<std::int32_t, N, 2> y{"Y"};
  tp::Output<std::int32_t, -1> offsets{"Y_OFFSETS"};
  tp::Output<std::int32_t, -1> state{"NEXT"};
  tp::Output<std::int64_t, -1> facts{"ALLOCATIONS_AND_ADDRESSES"};
};

void lists(const ListInputs& in, ListOutputs& out)
{
  using Pair = std::array<std::int32_t, 2>;
  tp::assignJagged(
      out.y, out.offsets, tp::jagged(in.x.rows<Pair>(), in.offsets));
  out.state.assign(in.state);
  out.facts.appender().push_back(allocationsSoFar());
}

void engine(const tp::AnyInputs& in, tp::AnyOutputs& out)
{
  out["Y"].assign(in["X"]);
  out["ALLOCATIONS_AND_ADDRESSES"].allocate({1}).values<std::int64_t>()(0) =
      allocationsSoFar();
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
TRITON_PIPELINE_FUNCTION(lists)
TRITON_PIPELINE_FUNCTION(engine)
TRITON_PIPELINE(EchoEach)
