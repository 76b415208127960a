// In a tp::Runner: engines, implicit state, steps and errors within a stream.
#include <triton_pipeline/padding.h>

#include <fstream>
#include <numeric>
#include <thread>
#include <utility>

#include "checks.h"

namespace {

using Engine = ScriptedPipeline<tp::AnyInputs, tp::AnyOutputs>;

tp::Runner serving(const std::string& more)
{
  std::ofstream("config.pbtxt") << R"(max_batch_size: 4
            input { name: "X" data_type: TYPE_INT32 dims: [1] }
            output { name: "Y" data_type: TYPE_INT32 dims: [1] })"
                                << more;
  return runnerOf("Engine");
}

tp::Tensors number(int x)
{
  return {{"X", std::vector{x}, {1, 1}}};
}

int& valueOf(tp::AnyOutput& output)
{
  return output.allocate({1, 1}).values<int>()(0);
}

int yOf(const tp::Result& result)
{
  return result.output<int, 2>("Y")[0];
}

void implicitState()
{
  Engine::script = [](Engine&, const tp::AnyInputs& in, tp::AnyOutputs& out) {
    const int sum = in["X"].values<int>()(0) + in["SUM"].values<int>()(0);
    valueOf(out["Y"]) = valueOf(out["NEXT"]) = sum;
  };
  tp::Runner runner = serving(
      R"(sequence_batching { state {
           input_name: "SUM" output_name: "NEXT" data_type: TYPE_INT32 dims: 1 } })");
  TP_CHECK(runner.randomInputs(0).size() == 1);
  TP_CHECK(
      failsWith("set CallOptions::sequenceId", [&] { runner.run(number(1)); }));

  tp::CallOptions next;
  next.sequenceId = 7;
  tp::CallOptions first = next;
  first.sequenceStart = true;
  auto steps = runner.runTogether(
      {{number(1), first}, {number(10), next}, {number(100), next}});
  const tp::Result last = steps[2].get();
  TP_CHECK(yOf(last) == 111 && !last.has("NEXT"));
  TP_CHECK(failsWith("and not to clients", [&] {
    runner.run({number(1)[0], {"SUM", std::vector{5}, {1, 1}}}, next);
  }));
  runner.checkTogetherEqualsAlone({{number(1)}, {number(2)}});
}

void rescheduling()
{
  Engine::script = [](Engine& self, const tp::AnyInputs& in,
                      tp::AnyOutputs& out) {
    const int step = valueOf(out["Y"]) =
        ++self.request().sequence().state<int>();
    if (step < in["X"].values<int>()(0)) {
      self.request().reschedule();
    }
  };
  tp::Runner runner = serving("sequence_batching { iterative_sequence: true }");
  auto both = runner.runTogether({{number(3)}, {number(1)}});
  TP_CHECK(yOf(both[0].get()) == 3 && yOf(both[1].get()) == 1);
  TP_CHECK(runner.stream(number(4)).size() == 4);
}

void errorInAStream()
{
  Engine::script = [](Engine& self, const tp::AnyInputs&, tp::AnyOutputs& out) {
    TP_CHECK(self.request().sendError(tp::InvalidArgument("not this one")));
    valueOf(out["Y"]) = 2;
  };
  const std::vector<tp::Result> all = serving("").stream(number(1));
  TP_CHECK(all.size() == 2 && !all[1].error() && yOf(all[1]) == 2);
  const std::optional<tp::Error>& error = all[0].error();
  TP_CHECK(error && error->code() == tp::ErrorCode::InvalidArgument);
}

void scalars()
{
  Engine::script = [](Engine&, const tp::AnyInputs& in, tp::AnyOutputs& out) {
    out["Y"].assign(in["X"]);
    out["Z"].assign(tp::Tensor("", std::vector{7}));
  };
  std::ofstream("config.pbtxt") << R"(
      input { name: "X" data_type: TYPE_INT32 dims: [1] reshape { shape: [] } }
      output { name: "Y" data_type: TYPE_INT32 dims: [1] }
      output { name: "Z" data_type: TYPE_INT32 dims: [1] reshape { shape: [] } })";
  const tp::Result result = runnerOf("Engine").run({{"X", std::vector{3}}});
  TP_CHECK(
      result.output<int, 1>("Y")(0) == 3 && result.output<int, 1>("Z")(0) == 7);
}

class Padded : public tp::Pipeline<tp::AnyInputs, tp::AnyOutputs> {
 public:
  static inline std::function<tp::Tensors(const tp::Tensors&)> model;

  void runBatch(const Calls& calls) override { tp::runPadded(calls, model); }
};

tp::Runner padding(const char* dims)
{
  std::ofstream("config.pbtxt") << R"(max_batch_size: 2
            parameters { key: "join_requests" value { string_value: "true" } }
            output { name: "Y" data_type: TYPE_INT32 dims: [-1, -1] }
            input { name: "MASK" data_type: TYPE_INT32 dims: [1] optional: true }
            input { name: "X" data_type: TYPE_INT32 allow_ragged_batch: true dims: )"
                                << dims << "}";
  return runnerOf("Padded");
}

tp::Tensors zeros(const char* name, const tp::Shape& shape)
{
  const auto count =
      std::accumulate(shape.begin(), shape.end(), 1L, std::multiplies<>());
  return {{name, std::vector<int>(count), shape}};
}

void dimThatEqualsALengthByChance()
{
  Padded::model = [](const tp::Tensors& in) {
    return zeros("Y", {in[0].shape()[0], in[0].shape()[1], 4});
  };
  for (const int longest : {4, 5}) {
    auto both = padding("[-1]").runTogether(
        {{zeros("X", {1, 2})}, {zeros("X", {1, longest})}});
    TP_CHECK(both[0].get().shape("Y") == tp::Shape{1, 2, 4});
  }
}

void paddingThatWouldNeverEnd()
{
  std::int64_t rows = 0;
  Padded::model = [&rows](const tp::Tensors& in) {
    rows = in[0].shape()[0];
    return zeros("Y", in[0].shape());
  };
  tp::Runner runner = padding("[-1, -1]");
  const tp::Tensors empty = zeros("X", {1, 1UL << 50U, 0});
  runner.runTogether({{empty}, {empty}})[1].get();
  TP_CHECK(rows == 2);
  runner.runTogether({{zeros("X", {1, 999, 1})}, {zeros("X", {1, 1, 999})}})[1]
      .get();
  TP_CHECK(rows == 1);
}

void paddingWithAnOptionalInput()
{
  std::vector<std::size_t> inputCounts;
  Padded::model = [&inputCounts](const tp::Tensors& in) {
    inputCounts.push_back(in.size());
    return zeros("Y", {in[0].shape()[0], 1, 1});
  };
  const auto callsFor = [&](const tp::Tensors& a, const tp::Tensors& b) {
    for (auto& answer : padding("[1]").runTogether({{a}, {b}})) {
      TP_CHECK(answer.get().shape("Y") == tp::Shape{1, 1, 1});
    }
    return std::exchange(inputCounts, {});
  };
  using Counts = std::vector<std::size_t>;
  const tp::Tensors plain = zeros("X", {1, 1});
  const tp::Tensors masked{plain[0], zeros("MASK", {1, 1})[0]};
  TP_CHECK(callsFor(plain, plain) == Counts{1});
  TP_CHECK(callsFor(masked, masked) == Counts{2});
  TP_CHECK(callsFor(plain, masked) == Counts{1, 2});
  TP_CHECK(callsFor(masked, plain) == Counts{2, 1});
}

struct Inputs {
  tp::Input<int, 1, 1> x{"X"};
};
struct Outputs {
  tp::Output<int, 1, 1> y{"Y"};
};

class Counting : public tp::Pipeline<Inputs, Outputs> {
  void initializeThread() override { ++threads_; }
  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    out.y.set(threads_);
  }

  int threads_ = 0;
};

void eachThreadOnce()
{
  tp::Runner runner = runnerOf("Counting");
  const auto run = [&runner] { return yOf(runner.run(number(0))); };
  TP_CHECK(run() == 1);
  std::thread(run).join();
  std::thread(run).join();
  TP_CHECK(run() == 3);
}

}  // namespace

TRITON_PIPELINE(Engine)
TRITON_PIPELINE(Padded)
TRITON_PIPELINE(Counting)

int main(int count, char** words)
{
  return runCheck(
      count, words,
      {{"implicit_state", implicitState},
       {"rescheduling", rescheduling},
       {"error_in_a_stream", errorInAStream},
       {"chance_length", dimThatEqualsALengthByChance},
       {"endless_padding", paddingThatWouldNeverEnd},
       {"optional_padding", paddingWithAnOptionalInput},
       {"scalars", scalars},
       {"each_thread_once", eachThreadOnce}});
}
