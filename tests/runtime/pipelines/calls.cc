// Models that call others, and models to call.
#include <filesystem>
#include <numeric>
#include <thread>

#include "gate.h"

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

namespace {

std::int64_t addressOf(const void* data)
{
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(data));
}

struct WorkerOutputs {
  tp::Output<int, -1> y{"Y"};
  tp::Output<int, -1> copy{"COPY"};
};

// Reads its input after the gate, so a caller that freed it is found out.
void work(const Inputs& in, WorkerOutputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  if (!gates::pass(request)) {
    return;
  }
  gates::failIfAsked(request);
  const int factor =
      context.parameter("factor", 2) * static_cast<int>(context.modelVersion());
  for (int& value : out.y.assign(in.x)) {
    value *= factor;
  }
  out.copy.assign(in.x);
  context.gauge("worker_sum").set(std::accumulate(in.x.begin(), in.x.end(), 0));
  for (const tp::Parameter& each : request.parameters()) {
    request.setResponseParameter(
        "saw_" + each.key(),
        std::to_string(static_cast<int>(each.kind())) + ":" + each.text());
  }
  request.setResponseParameter("address", addressOf(in.x.data()));
  request.setResponseParameter("id", request.id());
}

// Sends each element, with the gate after the first. One below 0 is an error.
class Spell : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (const int value : in.x) {
      out.y.set(value);
      if (value < 0) {
        request().sendError(tp::InvalidArgument(std::to_string(value)));
      } else if (!send(out) || !gates::pass(request())) {
        return;
      }
    }
    gates::failIfAsked(request());
  }
};

void accumulate(const Inputs& in, Outputs& out, tp::Context& context)
{
  out.y.set(context.request().sequence().state<int>() += in.x(0));
}

// The client's parameters say whom to call and how, and go along.
tp::CallOptions optionsFrom(const tp::Request& request)
{
  tp::CallOptions options;
  options.parameters = request.parameters();
  options.requestId = request.id();
  options.timeout = std::chrono::milliseconds(request.parameter("limit_ms", 0));
  options.priority = request.parameter("rank", 0U);
  if (request.hasParameter("only")) {
    options.outputs = {request.parameter<std::string>("only")};
  }
  return options;
}

tp::Model calleeOf(const tp::Context& context)
{
  const tp::Request request = context.request();
  return context.model(
      context.parameter("callee", request.parameter<std::string>("callee")),
      request.parameter("callee_version", -1));
}

void forward(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  std::future<tp::Result> future = calleeOf(context).infer(
      {{request.parameter("as", "X"), in.x.view()}}, optionsFrom(request));
  const tp::Result result = future.get();
  out.y.assign(result.output<int, 1>(request.parameter("only", "Y")));
  for (const tp::Parameter& each : result.parameters()) {
    request.setResponseParameter(each.key(), each.text());
  }
  request.setResponseParameter("lent", addressOf(in.x.data()));
  request.setResponseParameter("tensors", result.tensors().size());
}

class Flood : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    for (int sent = 0; sent < 100'000; ++sent) {
      out.y.assign(in.x);
      if (!send(out)) {
        return;
      }
      usleep(100);
    }
  }
};

// Slower than Flood, so that it always finds a response waiting.
void dawdle(const Inputs& in, Outputs& /*out*/, tp::Context& context)
{
  const tp::Request request = context.request();
  tp::ResultStream stream =
      context.model("Flood").stream({{"X", in.x}}, optionsFrom(request));
  try {
    for (int read = 0; read < 500 && stream.next(); ++read) {
      gates::touch(request.parameter<std::string>("reached"));
      usleep(10'000);
    }
  } catch (const tp::Error& error) {
    context.log().info(error.what());
    throw;
  }
  throw tp::Error("nothing stopped the stream");
}

// Lends a local vector, and spoils it as soon as the call is given up.
void giveUp(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  const auto how = request.parameter<std::string>("how");
  std::vector<int> lent(in.x.begin(), in.x.end());
  const std::int64_t extents[] = {static_cast<std::int64_t>(lent.size())};
  const tp::View<const int, 1> view(lent.data(), extents, tp::kHost);
  int code = -1;
  try {
    tp::Future future =
        calleeOf(context).infer({{"X", view}}, optionsFrom(request));
    gates::awaitFile(request.parameter<std::string>("reached"));
    context.log().info("giving up ", request.id());
    if (how == "slice") {
      [[maybe_unused]] const std::future<tp::Result> plain = std::move(future);
    } else if (how == "cancel") {
      future.cancel();
      future.get();
    } else if (how == "wait") {
      future.get();
    }
  } catch (const tp::Error& error) {
    code = static_cast<int>(error.code());
  }
  std::fill(lent.begin(), lent.end(), -1);
  out.y.set(code);
}

// Makes X[0] calls at once. Y is how many are not ready at first, how many
// threads the process gained by then, and the sum of the answers.
void fanOut(const Inputs& in, Outputs& out, tp::Context& context)
{
  const auto threads = [] {
    const std::filesystem::directory_iterator all("/proc/self/task");
    return static_cast<int>(std::distance(begin(all), end(all)));
  };
  const int before = threads();
  const tp::CallOptions options = optionsFrom(context.request());
  std::vector<std::future<tp::Result>> futures;
  futures.reserve(in.x(0));
  for (int i = 0; i < in.x(0); ++i) {
    futures.push_back(calleeOf(context).infer({{"X", in.x}}, options));
  }
  const int gained = threads() - before;
  const auto waiting =
      std::count_if(futures.begin(), futures.end(), [](auto& each) {
        return each.wait_for(std::chrono::seconds(0)) ==
               std::future_status::timeout;
      });
  context.log().info("all calls are in flight");
  int sum = 0;
  for (std::future<tp::Result>& each : futures) {
    const tp::Result result = each.share().get();
    sum += result.output<int, 1>("Y")(0);
  }
  out.y.assign({static_cast<int>(waiting), gained, sum});
}

// Keeps its future past the end of the request whose input it lent.
class Keeper : public tp::Pipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    kept_ = calleeOf(context()).infer({{"X", in.x}}, optionsFrom(request()));
    gates::awaitFile(request().parameter<std::string>("reached"));
    out.y.set(0);
    context().log().info("giving up ", request().id());
  }

  tp::Future kept_;
};

void collect(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  const std::size_t most = request.parameter("most", std::size_t{100});
  std::vector<int> all;
  tp::ResultStream results =
      calleeOf(context).stream({{"X", in.x}}, optionsFrom(request));
  try {
    for (const tp::Result& result : results) {
      all.push_back(result.output<int, 1>("Y")(0));
      if (all.size() < most) {
        continue;
      }
      gates::awaitFile(request.parameter<std::string>("reached"));
      if (!request.parameter("cancel", false)) {
        break;
      }
      results.cancel();
    }
  } catch (const tp::Error& error) {
    request.setResponseParameter("error", error.what());
  }
  out.y.assign(all);
}

// Reads on after an error, which shows as -1 in Y.
void persist(const Inputs& in, Outputs& out, tp::Context& context)
{
  tp::ResultStream results =
      calleeOf(context).stream({{"X", in.x}}, optionsFrom(context.request()));
  std::vector<int> all;
  while (all.size() < 100) {
    try {
      const std::optional<tp::Result> result = results.next();
      if (!result) {
        break;
      }
      all.push_back(result->output<int, 1>("Y")(0));
    } catch (const tp::Error& /*error*/) {
      all.push_back(-1);
    }
  }
  out.y.assign(all);
}

void shout(const Inputs& /*in*/, Outputs& out, tp::Context& context)
{
  const std::vector<std::string> words{"", std::string("a\0b", 3), "straße"};
  const tp::Result result = calleeOf(context).infer({{"WORDS", words}}).get();
  std::vector<int> bytes;
  for (const std::string_view word : result.output<tp::Bytes, 1>("LOUD")) {
    bytes.insert(bytes.end(), word.begin(), word.end());
    bytes.push_back('|');
  }
  out.y.assign(bytes);
}

// Runs the elements as the steps of one sequence of the callee.
void driveSequence(const Inputs& in, Outputs& out, tp::Context& context)
{
  tp::CallOptions options;
  const std::string id = context.request().id();
  options.sequenceId = id.empty() ? tp::SequenceId(7) : tp::SequenceId(id);
  const auto y = out.y.allocate(in.x.size());
  for (std::size_t i = 0; i < y.size(); ++i) {
    options.sequenceStart = i == 0;
    options.sequenceEnd = i + 1 == y.size();
    const tp::Result result =
        calleeOf(context).infer({{"X", std::vector{in.x(i)}}}, options).get();
    y(i) = result.output<int, 1>("Y")(0);
  }
}

// Only the first call stops at the gate.
void callTwice(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Model callee = calleeOf(context);
  const tp::Result first =
      callee.infer({{"X", in.x}}, optionsFrom(context.request())).get();
  const tp::Result second = callee.infer({{"X", first.tensor("Y")}}).get();
  out.y.assign(second.output<int, 1>("Y"));
}

// `left` and `right` each wait for the file that the other makes, so neither
// answers unless both calls are in flight.
void threeStages(const Inputs& in, Outputs& out, tp::Context& context)
{
  const auto meeting = context.request().parameter<std::string>("meeting");
  const auto meet = [&](const char* own, const char* other) {
    tp::CallOptions options;
    options.parameters = {
        {"reached", meeting + own}, {"opened", meeting + other}};
    return options;
  };
  const tp::Result embedded =
      context.model("worker").infer({{"X", in.x}}).get();
  const auto points = embedded.output<int, 1>("Y");

  auto leftCall = context.model("left").infer({{"X", points}}, meet("l", "r"));
  auto rightCall =
      context.model("right").infer({{"X", points}}, meet("r", "l"));
  const tp::Result left = leftCall.get();
  const tp::Result right = rightCall.get();

  std::vector<int> joined;
  for (const tp::Result* side : {&left, &right}) {
    const auto y = side->output<int, 1>("Y");
    joined.insert(joined.end(), y.begin(), y.end());
  }
  const tp::Result last =
      context.model("python").infer({{"X", std::move(joined)}}).get();
  out.y.assign(last.output<int, 1>("Y"));
}

// Waits for the callee on a thread of its own, so the instance is free.
class CallLater : public tp::DeferringPipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& /*in*/, Outputs& /*out*/) override
  {
    threads_.emplace_back([handle = request().defer()]() mutable {
      handle.answer([&](const Inputs& in, Outputs& out) {
        const tp::Request own = handle.request();
        const tp::Result result =
            own.model("left").infer({{"X", in.x}}, optionsFrom(own)).get();
        out.y.assign(result.output<int, 1>("Y"));
      });
    });
  }

  void finalizePipeline() override
  {
    for (std::thread& thread : threads_) {
      thread.join();
    }
  }

  std::vector<std::thread> threads_;
};

// Calls at start-up, and keeps the result; then loads and unloads as told.
class Manager : public tp::Pipeline<Inputs, Outputs> {
  void initializePipeline() override
  {
    callee_ = context().model(context().parameter<std::string>("callee"));
    if (context().parameter("load", true)) {
      callee_.load();
    }
    kept_ = callee_.infer({{"X", std::vector{1, 2, 3}}}).get();
  }

  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    if (request().parameter("unload", false)) {
      callee_.unload();
    }
    request().setResponseParameter("ready", callee_.ready());
    out.y.assign(kept_.output<int, 1>("Y"));
  }

  tp::Model callee_;
  tp::Result kept_;
};

void describeTrace(const Inputs& in, Outputs& out, tp::Context& context)
{
  const tp::Request request = context.request();
  request.setResponseParameter("context", request.traceContext());
  out.y.assign(in.x);
}

}  // namespace

TRITON_PIPELINE_FUNCTION(work)
TRITON_PIPELINE(Spell)
TRITON_PIPELINE(Flood)
TRITON_PIPELINE_FUNCTION(dawdle)
TRITON_PIPELINE_FUNCTION(accumulate)
TRITON_PIPELINE_FUNCTION(forward)
TRITON_PIPELINE_FUNCTION(fanOut)
TRITON_PIPELINE_FUNCTION(giveUp)
TRITON_PIPELINE(Keeper)
TRITON_PIPELINE_FUNCTION(collect)
TRITON_PIPELINE_FUNCTION(persist)
TRITON_PIPELINE_FUNCTION(shout)
TRITON_PIPELINE_FUNCTION(driveSequence)
TRITON_PIPELINE_FUNCTION(callTwice)
TRITON_PIPELINE_FUNCTION(threeStages)
TRITON_PIPELINE(CallLater)
TRITON_PIPELINE(Manager)
TRITON_PIPELINE_FUNCTION(describeTrace)
