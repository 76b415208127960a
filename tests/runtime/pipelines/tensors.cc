// Every kind of tensor, and every way to write one.
#include <triton_pipeline/pipeline.h>

#include <cstdint>
#include <numeric>

namespace tp = triton_pipeline;

namespace {

template <typename T>
struct EchoInputs {
  tp::Input<T, -1, -1> x{"X"};
};
template <typename T>
struct EchoOutputs {
  tp::Output<T, -1, -1> y{"Y"};
};

// Element by element and transposed, so that types and order both matter.
template <typename T>
void transpose(const EchoInputs<T>& in, EchoOutputs<T>& out)
{
  const auto y = out.y.allocate(in.x.extent(1), in.x.extent(0));
  if (reinterpret_cast<std::uintptr_t>(in.x.data()) % alignof(T) != 0 ||
      reinterpret_cast<std::uintptr_t>(y.data()) % alignof(T) != 0) {
    throw tp::Error("misaligned");
  }
  for (std::size_t i = 0; i < in.x.extent(0); ++i) {
    for (std::size_t j = 0; j < in.x.extent(1); ++j) {
      y(j, i) = in.x(i, j);
    }
  }
}

struct ConversionInputs {
  tp::Input<float, -1> single{"SINGLE"};
  tp::Input<tp::Half, -1> half{"HALF"};
  tp::Input<tp::BFloat16, -1> brain{"BRAIN"};
};
struct ConversionOutputs {
  tp::Output<tp::Half, -1> toHalf{"TO_HALF"};
  tp::Output<tp::BFloat16, -1> toBrain{"TO_BRAIN"};
  tp::Output<float, -1> fromHalf{"FROM_HALF"};
  tp::Output<float, -1> fromBrain{"FROM_BRAIN"};
};

void convert(const ConversionInputs& in, ConversionOutputs& out)
{
  out.toHalf.assign(in.single);
  out.toBrain.assign(in.single);
  out.fromHalf.assign(in.half);
  out.fromBrain.assign(in.brain);
}

struct WeighInputs {
  tp::Input<float, -1, 3> hits{"HITS"};
  tp::OptionalInput<float, -1> weights{"WEIGHTS"};
  tp::OptionalInput<float> scale{"main/Scale:0"};
};
struct WeighOutputs {
  tp::Output<float, -1> weighted{"WEIGHTED"};
  tp::Output<std::int64_t> count{"Hit Count"};
  tp::Output<bool> wanted{"WEIGHTED_WANTED"};
};

void weigh(const WeighInputs& in, WeighOutputs& out)
{
  const auto weighted = out.weighted.allocate(in.hits.extent(0));
  for (std::size_t i = 0; i < weighted.size(); ++i) {
    weighted(i) = in.hits(i, 0) * (in.weights ? in.weights(i) : 1.0F) *
                  in.scale.value_or(1);
  }
  out.count.set(static_cast<std::int64_t>(in.hits.extent(0)));
  out.wanted.allocate()() = out.weighted.requested();
}

struct TrackInputs {
  tp::Input<std::int64_t, -1, 4> cells{"CELLS"};
  tp::Input<float, -1, 2> positions{"POSITIONS"};
};
struct TrackOutputs {
  tp::Output<std::int64_t, -1, 4> even{"EVEN"};
  tp::Output<float, -1> evenX{"EVEN_X"};
  tp::Output<float, -1, 2> thirds{"THIRDS"};
  tp::Output<std::int64_t, -1> sum{"SUM"};
};

// Four outputs of three lengths, known only after the run.
void findTracks(const TrackInputs& in, TrackOutputs& out)
{
  std::vector<std::int64_t> even;
  std::vector<float> evenX;
  std::vector<float> thirds;
  for (std::size_t i = 0; i < in.cells.extent(0); ++i) {
    if (in.cells(i, 0) % 2 == 0) {
      even.insert(even.end(), &in.cells(i, 0), &in.cells(i, 0) + 4);
      evenX.push_back(in.positions(i, 0));
    }
    if (in.cells(i, 0) % 3 == 0) {
      thirds.insert(thirds.end(), {in.positions(i, 0), in.positions(i, 1)});
    }
  }
  out.even.assign(even);
  out.evenX.assign(evenX);
  out.thirds.assign(thirds);
  out.sum.assign(
      {std::accumulate(in.cells.begin(), in.cells.end(), std::int64_t{0})});
}

struct CountInputs {
  tp::Input<std::int32_t, -1> x{"X"};
};
struct CountOutputs {
  tp::Output<std::int32_t, -1> y{"Y"};
};

// Writes only the elements that are not 0, and so relies on zeroed outputs.
void writeSparsely(const CountInputs& in, CountOutputs& out)
{
  const auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    if (in.x(i) != 0) {
      y(i) = in.x(i);
    }
  }
}

}  // namespace

class Doubler : public tp::BaseCustomBackend {
 public:
  std::vector<int> runPipeline(std::vector<int> inputs) override
  {
    for (int& value : inputs) {
      value *= 2;
    }
    return inputs;
  }
};

TRITON_PIPELINE(Doubler)
TRITON_PIPELINE_FUNCTION(convert)
TRITON_PIPELINE_FUNCTION(weigh)
TRITON_PIPELINE_FUNCTION(findTracks)
TRITON_PIPELINE_FUNCTION(writeSparsely)
TRITON_PIPELINE_FUNCTION(transpose<bool>)
TRITON_PIPELINE_FUNCTION(transpose<std::uint8_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::uint16_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::uint32_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::uint64_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::int8_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::int16_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::int32_t>)
TRITON_PIPELINE_FUNCTION(transpose<std::int64_t>)
TRITON_PIPELINE_FUNCTION(transpose<tp::Half>)
TRITON_PIPELINE_FUNCTION(transpose<float>)
TRITON_PIPELINE_FUNCTION(transpose<double>)
TRITON_PIPELINE_FUNCTION(transpose<tp::Bytes>)
TRITON_PIPELINE_FUNCTION(transpose<tp::BFloat16>)
