// Deferred requests whose workers use the pipeline itself, and near misses.
#include <atomic>
#include <future>
#include <list>
#include <thread>

#include "gate.h"

namespace {

namespace tp = triton_pipeline;
using gates::Inputs;
using gates::Outputs;

// Keeps its workers' futures, and so waits for them when it is destroyed.
template <typename In, typename Out>
class WithWorkers : public tp::DeferringPipeline<In, Out> {
 public:
  void finalizePipeline() override
  {
    finalized = true;
    this->context().log().info(this->context().instanceName(), " is finalized");
  }

 protected:
  template <typename Work>
  void start(Work work)
  {
    jobs_.push_back(std::async(std::launch::async, std::move(work)));
  }

  std::atomic<bool> finalized{false};

 private:
  std::list<std::future<void>> jobs_;
};

// Answers with its request's parameter `secret`, found as `how` says.
class Worker : public WithWorkers<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& /*in*/, Outputs& out) override
  {
    if (!request().hasParameter("how")) {
      gates::pass(request());
      out.y.set(0);
      return;
    }
    start([this, handle = request().defer()]() mutable {
      const auto how = handle.request().parameter<std::string>("how");
      handle.answer([&](const Inputs& in, Outputs& later) {
        const tp::Request own = request();
        if (how == "watchdog") {
          std::thread([&] { handle.fail(tp::Error("too slow")); }).join();
        }
        gates::pass(own);
        if (how == "watchdog") {
          context().log().info("the worker still reads ", in.x(0));
        }
        context().log().info("answering on ", context().instanceName());
        later.y.set(finalized ? -1 : secret(how));
      });
    });
  }

 private:
  int secret(const std::string& how) const
  {
    const auto read = [this] { return request().parameter("secret", 0); };
    return how == "stranger" ? std::async(std::launch::async, read).get()
                             : read();
  }
};

// Ends its request, waits at the gate, and then uses what it still holds.
template <typename Request>
void endEarly(
    const Request& request, const Inputs& in, Outputs& out, const tp::Log& log)
{
  const auto x = in.x.view();
  const auto y = out.y.assign(in.x);
  const auto opened = request.template parameter<std::string>("opened");
  const auto how = request.template parameter<std::string>("how");
  const tp::Parameters& given = request.parameters();
  auto handle = request.defer();
  if (how == "fail") {
    handle.fail(tp::InvalidArgument("refused early"));
  } else if (how == "finish") {
    handle.finish();
  } else {
    std::thread([moved = std::move(handle)] {}).join();
  }
  gates::awaitFile(opened);
  std::fill(y.begin(), y.end(), -1);
  log.info(
      how, " went on with ", x[0], " and ", in.x[x.size() - 1], ", ",
      tp::detail::findIn(given, "opened")->text());
  throw tp::Error("too late to " + how);
}

class Early : public tp::DeferringPipeline<Inputs, Outputs> {
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    endEarly(request(), in, out, context().log());
  }
};

class EarlyInBatch : public tp::DeferringPipeline<Inputs, Outputs> {
  void runBatch(const Calls& calls) override
  {
    endEarly(calls[0].request, calls[0].in, calls[0].out, context().log());
  }
};

struct Rows {
  tp::Input<int, tp::Batch, 1> x{"X"};
};
struct Copies {
  tp::Output<int, tp::Batch, 1> y{"Y"};
};

class BatchedWorker : public WithWorkers<Rows, Copies> {
 public:
  void runPipeline(const Rows& /*in*/, Copies& /*out*/) override
  {
    start([handle = request().defer()]() mutable {
      handle.answer([](const Rows& in, Copies& out) {
        for (const int value : out.y.assign(in.x)) {
          if (value < 0) {
            throw tp::InvalidArgument("negative");
          }
        }
      });
    });
  }
};

// Passes on what it caught by its base class.
class Catcher : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runBatch(const Calls& calls) override
  {
    try {
      if (calls[0].in.x(0) == 0) {
        throw tp::InvalidArgument("bad hit");
      }
      throw tp::Fatal("no detector");
    } catch (const std::exception& error) {
      calls[0].fail(error);
    }
  }
};

class Misnamed : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    out.y.assign(in.x);
  }

  using Pipeline::runBatch;
  static void runBatch(int /*count*/) {}
};

struct Table {
  tp::Input<int, -1, -1> x{"X"};
};
struct FourColumns {
  tp::Output<int, -1, 4> y{"Y"};
};

void copyTable(const Table& in, FourColumns& out, tp::Context& context)
{
  context.request().setResponseParameter("largest", UINT64_MAX);
  context.request().setResponseParameter("signed", INT64_MAX);
  out.y.assign(in.x);
}

}  // namespace

TRITON_PIPELINE(Worker)
TRITON_PIPELINE(BatchedWorker)
TRITON_PIPELINE(Early)
TRITON_PIPELINE(EarlyInBatch)
TRITON_PIPELINE(Catcher)
TRITON_PIPELINE(Misnamed)
TRITON_PIPELINE_FUNCTION(copyTable)
