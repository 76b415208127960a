// What a pipeline cannot do to its tensors unnoticed. Built as a release is.
#define NDEBUG
#include <numeric>

#include "checks.h"

namespace {

struct Inputs {
  tp::Input<float, -1, 2> x{"X"};
  tp::OptionalInput<int> absent{"ABSENT"};
};
struct Outputs {
  tp::Output<std::int32_t, -1> numbers{"NUMBERS"};
  tp::Output<std::int8_t, -1, 2> pairs{"PAIRS"};
  tp::Output<std::uint8_t, -1> bytes{"BYTES"};
  tp::Output<float, -1, 2> points{"POINTS"};
};
using Scripted = ScriptedPipeline<Inputs, Outputs>;
using Script = std::function<void(const Inputs&, Outputs&)>;

struct Point {
  float x, y;
};

tp::Result run(const char* output, const Script& script)
{
  Scripted::script = [&](Scripted& /*self*/, const Inputs& in, Outputs& out) {
    script(in, out);
  };
  tp::CallOptions options;
  options.outputs = {output};
  return runnerOf("Scripted")
      .run({{"X", std::vector<float>{1, 2, 3, 4}, {2, 2}}}, options);
}

template <typename T>
std::vector<T> written(const char* output, const Script& script)
{
  const tp::Result result = run(output, script);
  const auto values = result.tensor(output).values<T>();
  return {values.begin(), values.end()};
}

#define FAILS(text, statement)                                        \
  TP_CHECK(failsWith(text, [] {                                       \
    run("NUMBERS", []([[maybe_unused]] const Inputs& in,              \
                      [[maybe_unused]] Outputs& out) { statement; }); \
  }))

void indices()
{
  FAILS("\"X\": index 2 is out of bounds for an extent of 2", in.x(0, 2));
  FAILS("\"X\": index -1 is", in.x(-1, 0));
  FAILS("\"X\": index 4 is", in.x[4]);
  FAILS("\"X\": index 2 is", in.x.view().slice(2));
  FAILS("\"X\": index 3 is", in.x.view().slice(1)(3));
  FAILS("\"X\": index 2 is", in.x.rows<Point>()[2]);
  FAILS("\"ABSENT\": index 0 is", in.absent.view()());
  FAILS("shape [2,2] has no dim 2", in.x.shape()[2]);
  FAILS("shape [2,2] has no dim -1", in.x.shape()[-1]);
  FAILS("shape [] has no dim 0", in.absent.shape()[0]);
  FAILS("shape [3] has no dim 1", tp::Shape{3}[1] = 4);
  FAILS("\"NUMBERS\": index 3 is", out.numbers.allocate(3)(3));
  FAILS("\"POINTS\": index 1 is", out.points.allocateRows<Point>(1)(1));
  FAILS("index 1 is", (tp::View<const float, 1>(in.x.data(), 1)(1)));
}

void unchecked()
{
  const auto read = [](const Inputs& in, Outputs& out) {
    const auto x = in.x.unchecked();
    out.numbers.assign({x(1, 0), x[1], x.slice(1)(1), x(0, 3)});
  };
  TP_CHECK(written<int>("NUMBERS", read) == std::vector{3, 2, 4, 4});
}

void narrowing()
{
  static constexpr std::int64_t kLarge = 5'000'000'000;
  constexpr const char* kNamed =
      "\"NUMBERS\" is INT32, which cannot hold 5000000000";
  FAILS(kNamed, out.numbers.assign(std::vector{kLarge}));
  FAILS(kNamed, out.numbers.assign(std::vector{5e9}));
  FAILS(kNamed, out.numbers.set(kLarge));
  FAILS(kNamed, out.numbers.appender().push_back(kLarge));
  FAILS("cannot hold 5000000000", out.numbers.assign({1, kLarge}));
  FAILS("cannot hold 2147483648", out.numbers.set(2147483648.0F));
  FAILS("cannot hold -2147483649", out.numbers.set(-2147483649.0));
  FAILS("cannot hold 4294967295", out.numbers.set(UINT32_MAX));
  FAILS(
      "cannot hold nan",
      out.numbers.set(std::numeric_limits<float>::quiet_NaN()));
  FAILS("cannot hold -1", out.bytes.assign(std::vector{-1}));
  FAILS("cannot hold 256", out.bytes.appender().push_back(256));
  FAILS("cannot hold 128", out.pairs.appender().push_back({1, 128}));
  FAILS(
      "cannot hold 300",
      out.pairs.appender().push_back(std::array{tp::Half(1), tp::Half(300)}));
  FAILS(
      "cannot hold -129",
      out.pairs.assignRows(std::vector{std::array{0, -129}}));
}

void numbersThatFit()
{
  const auto extremes = [](const Inputs& /*in*/, Outputs& out) {
    out.numbers.assign(
        {std::int64_t{INT32_MIN}, std::size_t{INT32_MAX}, -2147483648.0F,
         2147483647.5, -1.5});
  };
  TP_CHECK(
      written<int>("NUMBERS", extremes) ==
      std::vector{INT32_MIN, INT32_MAX, INT32_MIN, INT32_MAX, -1});
  const auto text = [](const Inputs& /*in*/, Outputs& out) {
    out.bytes.assign(std::string("\xC3\xA9"));
  };
  TP_CHECK(
      written<std::uint8_t>("BYTES", text) ==
      std::vector<std::uint8_t>{0xC3, 0xA9});
}

void appending()
{
  const auto none = [](const Inputs& /*in*/, Outputs& out) {
    out.points.appender();
  };
  TP_CHECK(run("POINTS", none).shape("POINTS") == tp::Shape{0, 2});
  // Other code in this program appends to outputs of the same type.
  FAILS("\"NUMBERS\" was requested, but the pipeline did not write it", );
  const auto copied = [](const Inputs& in, Outputs& out) {
    const auto rows = in.x.rows<Point>();
    auto points = out.points.appender();
    std::reverse_copy(rows.begin(), rows.end(), std::back_inserter(points));
    out.points.appender().push_back({5, 6});
  };
  TP_CHECK(
      written<float>("POINTS", copied) == std::vector<float>{3, 4, 1, 2, 5, 6});
}

class Opaque {
 public:
  explicit Opaque(float both) : x_(both), y_(both) {}
  float sum() const { return x_ + y_; }

 private:
  float x_, y_;
};

void rawRows()
{
  using Raw = tp::Raw<Opaque>;
  const auto sums = [](const Inputs& in, Outputs& out) {
    const tp::View<const Opaque, 1> rows = in.x.rows<Raw>();
    out.points.assignRows<Raw>(std::vector{rows(1), Opaque(rows(0).sum())});
  };
  TP_CHECK(written<float>("POINTS", sums) == std::vector<float>{3, 4, 3, 3});
  const auto lists = [](const Inputs& in, Outputs& out) {
    tp::assignJagged<Raw>(
        out.points, out.numbers, std::vector{in.x.rows<Raw>()});
    out.points.appender().push_back(Raw(Opaque(5)));
  };
  TP_CHECK(
      written<float>("POINTS", lists) == std::vector<float>{1, 2, 3, 4, 5, 5});
}

}  // namespace

TRITON_PIPELINE(Scripted)

int main(int count, char** words)
{
  return runCheck(
      count, words,
      {{"indices", indices},
       {"unchecked", unchecked},
       {"narrowing", narrowing},
       {"numbers_that_fit", numbersThatFit},
       {"appending", appending},
       {"raw_rows", rawRows}});
}
