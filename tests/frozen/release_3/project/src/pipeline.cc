// What release 3 adds for a pipeline. It is one file, since each file costs
// seconds to compile.
#include <triton_pipeline/pipeline.h>

#include <algorithm>
#include <future>
#include <iterator>
#include <thread>

namespace tp = triton_pipeline;

namespace {

constexpr auto N = tp::Dim<'N'>;

// The compiler cannot check this row, so it needs tp::Raw.
class Point {
 public:
  Point(float x, float y, float z) : xyz_{x, y, z} {}
  float x() const { return xyz_[0]; }

 private:
  std::array<float, 3> xyz_;
};

struct Hits {
  tp::Input<float, N, 3> hits{"HITS"};
  tp::OptionalInput<float> cut{"CUT"};
};
struct Labels {
  tp::Output<std::int64_t, N> labels{"LABELS"};
  tp::Output<float, -1, 3> kept{"KEPT_HITS"};
  tp::Output<tp::Bytes, -1> names{"NAMES"};
  tp::Output<std::uint8_t> count{"COUNT"};
};

void selectHits(const Hits& in, Labels& out, tp::Context& context)
{
  const float cut = in.cut.value_or(context.parameter<float>("cut"));
  if (cut < -1) {
    throw tp::InvalidArgument("the cut is too low");
  }
  const tp::Timer timer = context.timer("SELECT");
  const auto points = in.hits.rows<tp::Raw<Point>>();
  const auto quick = in.hits.unchecked();
  auto labels = out.labels.appender();
  auto kept = out.kept.appender();
  auto names = out.names.appender();
  double count = 0.5;  // the fraction is dropped
  for (std::size_t i = 0; i < points.size(); ++i) {
    std::fill_n(std::back_inserter(labels), 1, quick(i, 0) > cut ? 1 : 0);
    if (points(i).x() > cut) {
      kept.push_back(tp::Raw(points(i)));
      names.push_back("hit " + std::to_string(i));
      ++count;
    }
  }
  out.count.set(count);

  const auto& request = context.request();
  if (request.hasParameter("row")) {
    request.setResponseParameter(
        "x", static_cast<int>(in.hits(request.parameter<int>("row"), 0)));
  }
  // The tests' server forwards the first two from a call's headers.
  for (const std::string key : {"authorization", "x-site", "pipeline_info"}) {
    if (request.hasParameter(key)) {
      request.setResponseParameter(
          "saw_" + key, request.parameter<std::string>(key));
    }
  }
}

// Registered and compiled, but not loaded: the other places that take tp::Raw.
struct Copies {
  tp::Output<float, -1, 3> allocated{"ALLOCATED"};
  tp::Output<float, -1, 3> assigned{"ASSIGNED"};
  tp::Output<float, -1, 3> values{"VALUES"};
  tp::Output<std::int64_t, -1> offsets{"OFFSETS"};
};

void copyRaw(const Hits& in, Copies& out)
{
  const std::vector<Point> points = {{in.hits.view().unchecked()(0, 0), 2, 3}};
  out.allocated.allocateRows<tp::Raw<Point>>(1)(0) = points[0];
  out.assigned.assignRows<tp::Raw<Point>>(points);
  const std::vector<std::vector<Point>> lists = {points, {}};
  tp::assignJagged<tp::Raw<Point>>(out.values, out.offsets, lists);
}

// A ragged batch, with every kind of batch_input.
struct Ragged {
  tp::Input<float, -1> x{"X"};
  tp::Input<int, -1> offsets{"OFFSETS"};
  tp::Input<float, -1> counts{"COUNTS"};
  tp::Input<int, -1> ends{"ENDS"};
  tp::Input<int, -1> longest{"LONGEST"};
  tp::Input<int, tp::Batch, 1> shapes{"SHAPES"};
  tp::Input<int, -1> flatShapes{"FLAT_SHAPES"};
};
struct Differences {
  tp::Output<float, -1> y{"Y"};
  tp::Output<int, tp::Batch, 7> facts{"FACTS"};
};

void subtractFirst(const Ragged& in, Differences& out)
{
  auto differences = out.y.appender();
  for (const auto event : tp::jagged(in.x, in.offsets)) {
    for (const float value : event) {
      differences.push_back(value - event(0));
    }
  }
  const auto facts = out.facts.allocate();
  for (std::size_t row = 0; row < facts.extent(0); ++row) {
    facts(row, 0) = in.offsets(row);
    facts(row, 1) = static_cast<int>(in.counts(row));
    facts(row, 2) = in.ends(row);
    facts(row, 3) = static_cast<int>(in.longest.size());
    facts(row, 4) = in.shapes(row, 0);
    facts(row, 5) = in.flatShapes(row);
    facts(row, 6) = static_cast<int>(out.y.expectedSize());
  }
}

struct Rows {
  tp::Input<float, tp::Batch, 2> x{"X"};
};
struct Doubled {
  tp::Output<float, tp::Batch, 2> y{"Y"};
};

void twice(const Rows& in, Doubled& out)
{
  std::transform(
      in.x.begin(), in.x.end(), out.y.allocate().begin(),
      [](float x) { return 2 * x; });
}

struct Number {
  tp::Input<int> x{"X"};
};
struct Answer {
  tp::Output<std::int64_t> y{"Y"};
};

void addUp(const Number& in, Answer& out, tp::Context& context)
{
  out.y.set(context.request().sequence().state<std::int64_t>() += in.x());
}

// Sends an error and then an answer, slowly enough to be recorded.
class Later : public tp::DeferringPipeline<Number, Answer> {
 public:
  void runPipeline(const Number& /*in*/, Answer& /*out*/) override
  {
    job_ =
        std::async(std::launch::async, [handle = request().defer()]() mutable {
          std::this_thread::sleep_for(std::chrono::milliseconds(30));
          handle.sendError(tp::InvalidArgument("not yet"));
          handle.answer(
              [](const Number& in, Answer& out) { out.y.set(in.x()); });
        });
  }

 private:
  std::future<void> job_;
};

// A fault for `dev check` to find.
class Forgetful : public tp::Pipeline<Number, Answer> {
 public:
  void runPipeline(const Number& in, Answer& out) override
  {
    out.y.set(sum_ += in.x());
  }

 private:
  std::int64_t sum_ = 0;
};

}  // namespace

TRITON_PIPELINE_FUNCTION(selectHits)
TRITON_PIPELINE_FUNCTION(copyRaw)
TRITON_PIPELINE_FUNCTION(subtractFirst)
TRITON_PIPELINE_FUNCTION(twice)
TRITON_PIPELINE_FUNCTION(addUp)
TRITON_PIPELINE(Later)
TRITON_PIPELINE(Forgetful)
