#include <triton_pipeline/pipeline.h>

#include <csignal>
#include <thread>

namespace tp = triton_pipeline;

template <std::int64_t... Dims>
struct Inputs {
  tp::Input<std::int32_t, Dims...> values{"INPUT0"};
};

template <std::int64_t... Dims>
struct Outputs {
  tp::Output<std::int32_t, Dims...> values{"OUTPUT0"};
};

template <std::int64_t... Dims>
class EchoOf : public tp::Pipeline<Inputs<Dims...>, Outputs<Dims...>> {
 public:
  void runPipeline(const Inputs<Dims...>& in, Outputs<Dims...>& out) override
  {
    out.values.assign(in.values);
  }
};

using Echo = EchoOf<-1>;
using BatchedEcho = EchoOf<tp::Batch, -1>;

// For timing a restart: it crashes on a negative first value.
class FragileEcho : public Echo {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    if (in.values(0) < 0) {
      std::raise(SIGSEGV);
    }
    Echo::runPipeline(in, out);
  }
};

// The base of those that echo through the model that the parameter `callee`
// names.
class Caller : public tp::Pipeline<Inputs<-1>, Outputs<-1>> {
 protected:
  tp::Model callee() { return context().model(name_); }

  static tp::View<const std::int32_t, 1> echoed(const tp::Result& result)
  {
    return result.output<std::int32_t, 1>("OUTPUT0");
  }

 private:
  std::string name_ = context().parameter<std::string>("callee");
};

class Infer : public Caller {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    const tp::Result result = callee().infer({{"INPUT0", in.values}}).get();
    out.values.assign(echoed(result));
  }
};

class Stream : public Caller {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    for (const tp::Result& result : callee().stream({{"INPUT0", in.values}})) {
      out.values.assign(echoed(result));
    }
  }
};

// Makes a call for each pair of values, and only then waits for the first.
class FanOut : public Caller {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    std::vector<tp::Future> calls;
    for (std::size_t i = 0; i + 1 < in.values.size(); i += 2) {
      calls.push_back(
          callee().infer(
              {{"INPUT0", std::vector{in.values(i), in.values(i + 1)}}}));
    }
    auto values = out.values.appender();
    for (tp::Future& call : calls) {
      const tp::Result result = call.get();
      for (const std::int32_t value : echoed(result)) {
        values.push_back(value);
      }
    }
  }
};

// Its first value is how many microseconds it takes.
class SlowEcho : public Echo {
 public:
  void runPipeline(const Inputs<-1>& in, Outputs<-1>& out) override
  {
    std::this_thread::sleep_for(std::chrono::microseconds(in.values(0)));
    Echo::runPipeline(in, out);
  }
};

TRITON_PIPELINE(Echo)
TRITON_PIPELINE(FragileEcho)
TRITON_PIPELINE(BatchedEcho)
TRITON_PIPELINE(Infer)
TRITON_PIPELINE(Stream)
TRITON_PIPELINE(FanOut)
TRITON_PIPELINE(SlowEcho)
