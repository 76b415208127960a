// Models whose config has a batch_input or a batch_output.
#include <triton_pipeline/pipeline.h>

#include <numeric>

namespace tp = triton_pipeline;

namespace {

struct Events {
  tp::Input<float, -1> x{"X"};
  tp::Input<int, -1> offsets{"OFFSETS"};
};

struct Shares {
  tp::Output<float, -1> y{"Y"};
  tp::Output<int, tp::Batch, 1> together{"TOGETHER"};
};

// Each value over its event's sum. 13 is refused, and 17 gets a value too many.
void share(const Events& in, Shares& out)
{
  const auto events = tp::jagged(in.x, in.offsets);
  auto shares = out.y.appender();
  for (const auto event : events) {
    const float sum = std::accumulate(event.begin(), event.end(), 0.0F);
    for (const float value : event) {
      if (value == 13) {
        throw tp::InvalidArgument("no thirteen");
      }
      for (int copies = value == 17 ? 2 : 1; copies > 0; --copies) {
        shares.push_back(value / sum);
      }
    }
  }
  const auto together = out.together.allocate();
  std::fill(together.begin(), together.end(), static_cast<int>(events.size()));
}

struct Kinds {
  tp::Input<float, -1> x{"X"};
  tp::Input<int, -1> counts{"ELEMENT_COUNT"};
  tp::Input<float, -1> ends{"ACCUMULATED_ELEMENT_COUNT"};
  tp::Input<int, -1> offsets{"ACCUMULATED_ELEMENT_COUNT_WITH_ZERO"};
  tp::Input<float, -1> longest{"MAX_ELEMENT_COUNT_AS_SHAPE"};
  tp::Input<int, tp::Batch, 2> shapes{"ITEM_SHAPE"};
  tp::Input<float, -1> flatShapes{"ITEM_SHAPE_FLATTEN"};
};

struct Report {
  tp::Output<tp::Bytes, tp::Batch, 1> text{"TEXT"};
};

// Every row gets all that the call was given.
void report(const Kinds& in, Report& out)
{
  std::string text;
  const auto add = [&text](const auto& input) {
    for (const auto value : input) {
      text += std::to_string(static_cast<int>(value)) + " ";
    }
    text += '|';
  };
  add(in.x);
  add(in.counts);
  add(in.ends);
  add(in.offsets);
  add(in.longest);
  add(in.shapes);
  add(in.flatShapes);
  const auto rows = out.text.allocate();
  std::fill(rows.begin(), rows.end(), text);
}

// The first word of each pair, with the number of requests in the call.
void firstOfEach(const tp::AnyInputs& in, tp::AnyOutputs& out)
{
  const auto words = in["X"].values<tp::Bytes>();
  const auto firsts =
      out["Y"].allocate({out["Y"].expectedSize()}).values<tp::Bytes>();
  for (std::size_t i = 0; i < firsts.size(); ++i) {
    firsts[i] = std::string(words[2 * i]) + std::to_string(in["COUNTS"].size());
  }
}

}  // namespace

TRITON_PIPELINE_FUNCTION(share)
TRITON_PIPELINE_FUNCTION(report)
TRITON_PIPELINE_FUNCTION(firstOfEach)
