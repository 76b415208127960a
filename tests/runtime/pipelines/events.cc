// Named dims, rows of structs, jagged lists and omitted outputs.
#include <triton_pipeline/pipeline.h>

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;
constexpr auto T = tp::Dim<'T'>;

struct Hit {
  float x, y, z;
};

struct HitInputs {
  tp::Input<float, N, 3> hits{"HITS"};
  tp::Input<float, N> weights{"WEIGHTS"};
  tp::OptionalInput<int> mistake{"MISTAKE"};
};

struct HitOutputs {
  tp::Output<int, N> labels{"LABELS"};
  tp::Output<float, T, 3> heavy{"HEAVY"};
  tp::Output<double, T> heavyWeights{"HEAVY_WEIGHTS"};
  tp::Output<float> heaviest{"HEAVIEST"};
};

void keepHeavy(const HitInputs& in, HitOutputs& out)
{
  const int mistake = in.mistake.value_or(0);
  const auto labels =
      mistake == 1 ? out.labels.allocate(7) : out.labels.allocate();
  if (mistake == 2) {
    out.heavyWeights.allocate();
  }
  auto heavy = out.heavy.appender();
  auto heavyWeights = out.heavyWeights.appender();
  const auto hits = in.hits.rows<Hit>();
  for (std::size_t i = 0; i < hits.size(); ++i) {
    if (in.weights(i) > 1) {
      labels(i) = 1;
      heavy.push_back(hits(i));
      heavyWeights.push_back(in.weights(i));
    }
  }
  if (mistake == 3) {
    heavy.push_back({0, 0, 0});
  }
  if (mistake == 4) {
    return;
  }
  if (hits.empty() || mistake == 5) {
    out.heaviest.omit();
  }
  if (!hits.empty()) {
    out.heaviest.set(*std::max_element(in.weights.begin(), in.weights.end()));
  }
}

struct Cell {
  std::uint64_t module;
  float charge;
  std::uint32_t channel;
};

struct RawInputs {
  tp::Input<std::uint8_t, -1> cells{"CELLS"};
};

struct RawOutputs {
  tp::Output<std::uint8_t, -1> reversed{"REVERSED"};
  tp::Output<std::uint8_t, -1> copied{"COPIED"};
  tp::Output<float, -1, 2> pairs{"PAIRS"};
  tp::Output<std::uint8_t, N> channels{"CHANNELS"};
};

void reverseCells(const RawInputs& in, RawOutputs& out)
{
  const auto cells = in.cells.rows<Cell>();
  std::reverse_copy(
      cells.begin(), cells.end(),
      out.reversed.allocateRows<Cell>(cells.size()).begin());
  out.copied.assignRows(cells);
  std::vector<std::array<double, 2>> pairs;
  auto channels = out.channels.appender();
  for (const Cell& cell : cells) {
    pairs.push_back({cell.charge, static_cast<double>(cell.channel)});
    channels.push_back(cell.channel);
  }
  out.pairs.assign(pairs);
}

struct ListInputs {
  tp::Input<float, -1, 3> values{"VALUES"};
  tp::Input<std::int64_t, -1> offsets{"OFFSETS"};
};

struct ListOutputs {
  tp::Output<float, -1, 3> values{"BACKWARDS"};
  tp::Output<std::int8_t, -1> offsets{"BACKWARDS_OFFSETS"};
  tp::Output<tp::Bytes, -1> words{"WORDS"};
  tp::Output<std::uint32_t, -1> wordOffsets{"WORD_OFFSETS"};
  tp::Output<float, -1> lastZ{"LAST_Z"};
};

struct Described {
  std::vector<std::string> words;
};

void reverseLists(const ListInputs& in, ListOutputs& out)
{
  const auto lists = tp::jagged(in.values.rows<Hit>(), in.offsets);
  std::vector<tp::View<const Hit, 1>> backwards(lists.begin(), lists.end());
  std::reverse(backwards.begin(), backwards.end());
  tp::assignJagged(out.values, out.offsets, backwards);

  std::vector<Described> described;
  auto lastZ = out.lastZ.appender();
  for (const tp::View<const float, 2> list :
       tp::jagged(in.values, in.offsets)) {
    const std::size_t count = list.extent(0);
    described.push_back({{count, std::to_string(count)}});
    lastZ.push_back(count == 0 ? -1 : list(count - 1, 2));
  }
  tp::assignJagged(out.words, out.wordOffsets, described, &Described::words);
}

struct BatchInputs {
  tp::Input<float, tp::Batch, N, 3> hits{"HITS"};
};

struct BatchOutputs {
  tp::Output<float, tp::Batch, N> heights{"HEIGHTS"};
  tp::Output<int, tp::Batch> joined{"JOINED"};
};

// Leaves HEIGHTS out where any hit is at x = -1.
void heights(const BatchInputs& in, BatchOutputs& out)
{
  const tp::View<const Hit, 2> events = in.hits.rows<Hit>();
  std::vector<float> all;
  for (std::size_t row = 0; row < events.extent(0); ++row) {
    for (const Hit& hit : events.slice(row)) {
      all.push_back(hit.z);
    }
  }
  const auto isOdd = [](const Hit& hit) { return hit.x == -1; };
  if (std::any_of(events.begin(), events.end(), isOdd)) {
    out.heights.omit();
  } else {
    out.heights.assign(all);
  }
  const auto joined = out.joined.allocate();
  std::fill(joined.begin(), joined.end(), events.extent(0));
}

struct TextInputs {
  tp::Input<tp::Bytes, -1> text{"TEXT"};
};

struct TextOutputs {
  tp::Output<tp::Bytes> first{"FIRST"};
  tp::Output<tp::Bytes, 2> framed{"FRAMED"};
};

void firstWord(const TextInputs& in, TextOutputs& out)
{
  out.first.set(in.text(0));
  out.framed.assign({"first:", in.text(0)});
}

}  // namespace

TRITON_PIPELINE_FUNCTION(keepHeavy)
TRITON_PIPELINE_FUNCTION(reverseCells)
TRITON_PIPELINE_FUNCTION(reverseLists)
TRITON_PIPELINE_FUNCTION(heights)
TRITON_PIPELINE_FUNCTION(firstWord)
