// Handles know when their request has ended, and one request does not change
// the next. The argument names one check.
#include <triton_pipeline/pipeline.h>
#include <triton_pipeline/runner.h>

#include <thread>

#include "checks.h"

namespace {

struct Inputs {
  tp::Input<int, tp::Batch> x{"X"};
};
struct Outputs {
  tp::Output<int, tp::Batch> y{"Y"};
};

using Scripted = ScriptedPipeline<Inputs, Outputs, true>;

tp::Tensors x(int value)
{
  return {{"X", std::vector{value}, {1, 1}}};
}

tp::CallOptions wholeSequence(const char* id)
{
  tp::CallOptions options;
  options.requestId = id;
  options.sequenceId = id;
  options.sequenceStart = true;
  options.sequenceEnd = true;
  return options;
}

void keptHandles()
{
  std::optional<tp::TypedRequest<Inputs, Outputs, true>> request;
  std::optional<tp::Sequence> sequence;
  tp::Model model;
  const auto checkAllHaveEnded = [&] {
    const char* ended = "this request has ended";
    TP_CHECK(request->cancelled());
    TP_CHECK(failsWith(ended, [&] { request->id(); }));
    TP_CHECK(failsWith(ended, [&] { request->parameter("secret", 0); }));
    TP_CHECK(failsWith(ended, [&] { request->setResponseParameter("a", 1); }));
    TP_CHECK(failsWith(ended, [&] { request->model("other"); }));
    TP_CHECK(failsWith(ended, [&] { request->defer(); }));
    TP_CHECK(failsWith(ended, [&] { sequence->id(); }));
    TP_CHECK(failsWith(ended, [&] { sequence->state<int>(); }));
  };
  {
    tp::Runner runner = runnerOf("Scripted");
    Scripted::script = [&](Scripted& self, const Inputs& in, Outputs& out) {
      out.y.assign(in.x);
      request = self.request();
      sequence = request->sequence();
      model = request->model("other");
    };
    runner.run(x(1), wholeSequence("first"));
    checkAllHaveEnded();
    Scripted::script = [&](Scripted& self, const Inputs& in, Outputs& out) {
      out.y.assign(in.x);
      checkAllHaveEnded();
      TP_CHECK(failsWith("has ended", [&] { model.infer(x(1)).get(); }));
      TP_CHECK(self.request().id() == "second");
    };
    runner.run(x(2), wholeSequence("second"));
  }
  checkAllHaveEnded();  // their frame has been freed
}

void helperThreads()
{
  tp::Runner runner = runnerOf("Scripted");
  Scripted::script = [](Scripted& self, const Inputs& in, Outputs& out) {
    out.y.assign(in.x);
    if (in.x[0] == 9) {
      self.request().defer().finish();
      return;
    }
    const auto id = [&self] { return self.request().id(); };
    TP_CHECK(std::async(std::launch::async, id).get() == "mine");
  };
  for (const int value : {1, 9, 1}) {
    runner.run(x(value), wholeSequence("mine"));
  }
}

void stateOutlivesAnEarlyEnd()
{
  tp::Runner runner = runnerOf("Scripted");
  const auto token = std::make_shared<int>();
  long ownersAfterTheEnd = 0;
  Scripted::script = [&](Scripted& self, const Inputs& in, Outputs& out) {
    self.request().sequence().state<std::shared_ptr<int>>() = token;
    out.y.assign(in.x);
    self.request().defer().finish();
    ownersAfterTheEnd = token.use_count();
  };
  runner.run(x(1), wholeSequence("only"));
  TP_CHECK(ownersAfterTheEnd == 2 && token.use_count() == 1);
}

void anErrorFollowsADroppedHandle()
{
  tp::Runner runner = runnerOf("Scripted");
  Scripted::script = [](Scripted& self, const Inputs& in, Outputs& out) {
    out.y.assign(in.x);
    self.request().defer();
    throw tp::InvalidArgument("the queue is full");
  };
  TP_CHECK(failsWith("the queue is full", [&] { runner.run(x(1)); }));
}

void deferringIsNotJoined()
{
  tp::RunnerOptions options;
  options.parameters = {{"join_requests", true}};
  tp::Runner runner = runnerOf("Scripted", options);
  std::vector<std::size_t> rows;
  Scripted::script = [&](Scripted& self, const Inputs& in, Outputs& out) {
    rows.push_back(in.x.size());
    out.y.assign(in.x);
    self.request().defer();
  };
  for (auto& future : runner.runTogether({{x(1)}, {x(2)}})) {
    future.get();
  }
  TP_CHECK(rows == std::vector<std::size_t>{1, 1});
}

struct Lists {
  tp::Output<int, tp::Batch, -1> y{"Y"};
};
using Listing = ScriptedPipeline<Inputs, Lists>;

void splittingThrowsNothing()
{
  tp::RunnerOptions options;
  options.parameters = {{"join_requests", true}};
  tp::Runner runner = runnerOf("Listing", options);
  int begun = 0;
  int completed = 0;
  Listing::script = [&](Listing& /*self*/, const Inputs& in, Lists& out) {
    ++begun;
    std::vector<int> list;
    for (const int count : in.x) {
      list.insert(list.end(), static_cast<std::size_t>(count), count);
    }
    out.y.assign(list);
    ++completed;
  };
  auto futures = runner.runTogether({{x(3)}, {x(0)}});
  TP_CHECK(futures[0].get().shape("Y") == tp::Shape{1, 3});
  TP_CHECK(futures[1].get().shape("Y") == tp::Shape{1, 0});
  TP_CHECK(begun == 3 && completed == 3);
}

}  // namespace

TRITON_PIPELINE(Scripted)
TRITON_PIPELINE(Listing)

int main(int count, char** words)
{
  return runCheck(
      count, words,
      {{"kept_handles", keptHandles},
       {"helper_threads", helperThreads},
       {"state_outlives_an_early_end", stateOutlivesAnEarlyEnd},
       {"an_error_follows_a_dropped_handle", anErrorFollowsADroppedHandle},
       {"deferring_is_not_joined", deferringIsNotJoined},
       {"splitting_throws_nothing", splittingThrowsNothing}});
}
