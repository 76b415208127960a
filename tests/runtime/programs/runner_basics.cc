// tp::Runner feeds a pipeline through the server's checks and batching.
#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include "checks.h"

namespace {

struct Inputs {
  tp::Input<float, tp::Batch, -1, -1> x{"X"};
  tp::OptionalInput<bool, tp::Batch> flip{"FLIP"};
};
struct Outputs {
  tp::Output<double, tp::Batch, -1, -1> y{"Y"};
  tp::Output<tp::Bytes, tp::Batch> rows{"ROWS"};
};

int finalized = 0;

class Scale : public tp::Pipeline<Inputs, Outputs> {
 public:
  void initializePipeline() override
  {
    factor_ = context().parameter<double>("factor");
  }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (double& value : out.y.assign(in.x)) {
      if (value < 0) {
        throw std::domain_error("negative");
      }
      value *= in.flip && in.flip(0) ? -factor_ : factor_;
    }
    for (std::string& text : out.rows.allocate()) {
      text = std::to_string(in.x.extent(0));
    }
  }

  void finalizePipeline() override { ++finalized; }

 private:
  double factor_ = 0;
};

tp::Tensor one(float value)
{
  return {"X", std::vector<float>{value}, {1, 1, 1}};
}

void testOneRequest(tp::Runner& runner)
{
  const float values[] = {1, 2, 3, 4, 5, 6};
  const tp::Result result = runner.run(
      {{"X", tp::View<const float, 3>(values, 1, 2, 3)},
       {"FLIP", std::vector<bool>{true}, {1, 1}}});
  TP_CHECK(result.shape("Y") == tp::Shape{1, 2, 3});
  TP_CHECK(result.output<double, 3>("Y")(0, 1, 0) == -2);
  TP_CHECK(failsWith("is FP64 [1,2,3], but was asked for as FP32", [&] {
    result.output<float, 3>("Y");
  }));

  tp::CallOptions options;
  options.outputs = {"ROWS"};
  TP_CHECK(!runner.run({one(1)}, options).has("Y"));
}

void testMistakes(tp::Runner& runner)
{
  TP_CHECK(failsWith("\"X\" is required", [&] { runner.run({}); }));
  TP_CHECK(failsWith("given twice", [&] { runner.run({one(1), one(2)}); }));
  TP_CHECK(failsWith("no input \"Z\", only \"X\", \"FLIP\"", [&] {
    runner.run({{"Z", one(1)}});
  }));
  TP_CHECK(failsWith("expected FP32 [batch,-1,-1], got FP64 [1]", [&] {
    runner.run({{"X", std::vector<double>{1}}});
  }));
  TP_CHECK(failsWith("has a batch of 2, but \"X\" has 1", [&] {
    runner.run({one(1), {"FLIP", std::vector<bool>(2), {2, 1}}});
  }));
  TP_CHECK(failsWith("2 elements do not make shape [3]", [&] {
    runner.run({{"X", std::vector<float>(2), {3}}});
  }));
}

void testBatches(tp::Runner& runner)
{
  const tp::Tensor wider("X", std::vector<float>{1, 2}, {1, 1, 2});
  auto joined = runner.runTogether({{{one(2)}}, {{wider}}, {{one(4)}}});
  const tp::Result alone = joined[1].get();
  const tp::Result last = joined[2].get();
  TP_CHECK(alone.output<tp::Bytes, 2>("ROWS")(0, 0) == "1");
  TP_CHECK(last.output<tp::Bytes, 2>("ROWS")(0, 0) == "2");
  TP_CHECK(last.output<double, 3>("Y")[0] == 2);

  auto mixed = runner.runTogether({{{one(-1)}}, {{one(6)}}});
  TP_CHECK(failsWith("negative", [&] { mixed[0].get(); }));
  const tp::Result spared = mixed[1].get();
  TP_CHECK(spared.output<double, 3>("Y")[0] == 3);
}

}  // namespace

TRITON_PIPELINE(Scale)

// Any argument makes it fail, to show what a failure looks like.
int main(int count, char** /*words*/)
{
  return tp::runTest([count] {
    TP_CHECK(count == 1);
    TP_CHECK(failsWith("parameter \"factor\"", [] { tp::Runner unready; }));
    {
      tp::RunnerOptions options;
      options.parameters = {{"factor", 0.5}, {"join_requests", true}};
      tp::Runner runner(options);
      testOneRequest(runner);
      testMistakes(runner);
      testBatches(runner);
    }
    TP_CHECK(finalized == 1);
  });
}
