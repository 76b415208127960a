// In a tp::Runner: engines, implicit state, steps and errors within a stream.
#include <fstream>
#include <thread>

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
    TP_CHECK(self.sendError(tp::InvalidArgument("not this one")));
    valueOf(out["Y"]) = 2;
  };
  const std::vector<tp::Result> all = serving("").stream(number(1));
  TP_CHECK(all.size() == 2 && !all[1].error() && yOf(all[1]) == 2);
  const std::optional<tp::Error>& error = all[0].error();
  TP_CHECK(error && error->code() == tp::ErrorCode::InvalidArgument);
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
TRITON_PIPELINE(Counting)

int main(int count, char** words)
{
  return runCheck(
      count, words,
      {{"implicit_state", implicitState},
       {"rescheduling", rescheduling},
       {"error_in_a_stream", errorInAStream},
       {"each_thread_once", eachThreadOnce}});
}
