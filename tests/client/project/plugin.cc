// A user's shared library, which runs the pipeline in both ways.
#include <tagger/client.h>
#include <triton_pipeline/runner.h>

namespace tp = triton_pipeline;

extern "C" std::int64_t labelFromRunner(float x)
{
  tp::RunnerOptions options;
  options.pipeline = "Tagger";
  const tp::Result result =
      tp::Runner(options).run({{"HITS", std::vector<float>(3, x), {1, 3}}});
  return result.output<std::int64_t, 1>("LABELS")(0);
}

extern "C" std::int64_t labelFromClient(float x)
{
  tagger::Inputs in;
  in.hits = {x, x, x};
  return tagger::Model(tp::Client::local()).infer(in).get().labels(0);
}
