// What the test programs share.
#pragma once

#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include <cstdio>
#include <map>

namespace tp = triton_pipeline;

// Does whatever a check has put in `script`.
template <typename In, typename Out, bool Defers = false>
class ScriptedPipeline : public tp::Pipeline<In, Out, Defers> {
 public:
  static inline std::function<void(ScriptedPipeline&, const In&, Out&)> script;

  void runPipeline(const In& in, Out& out) override { script(*this, in, out); }
};

inline tp::Runner runnerOf(const char* pipeline, tp::RunnerOptions options = {})
{
  options.pipeline = pipeline;
  return tp::Runner(std::move(options));
}

inline bool failsWith(std::string_view text, const std::function<void()>& work)
{
  try {
    work();
  } catch (const tp::Error& error) {
    std::puts(error.what());
    return std::string_view(error.what()).find(text) != std::string_view::npos;
  }
  return false;
}

// Runs the check that the program's argument names.
inline int runCheck(
    int count, char** words, const std::map<std::string, void (*)()>& checks)
{
  return tp::runTest([&] { checks.at(count > 1 ? words[1] : "")(); });
}
