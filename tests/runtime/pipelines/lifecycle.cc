// Start-up, parameters, logging, and every way to fail.
#include <triton_pipeline/pipeline.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<std::int64_t, -1> x{"X"};
};
struct Outputs {
  tp::Output<std::int64_t, -1, 2> y{"Y"};
};
struct Report {
  tp::Output<tp::Bytes, -1> text{"TEXT"};
};

class Staged : public tp::Pipeline<Inputs, Outputs> {
 public:
  Staged() { pass("constructor"); }
  Staged(const Staged&) = delete;
  Staged& operator=(const Staged&) = delete;
  ~Staged() override { context().log().info("destructor"); }

  void initializePipeline() override { pass("initialize"); }
  void finalizePipeline() override { pass("finalize"); }

  void runPipeline(const Inputs& in, Outputs& out) override
  {
    context().log().warning("run with ", in.x.size(), " at ", 0.5);
    context().log().verbose("a detail");
    out.y.allocate(0);
  }

 private:
  void pass(const std::string& stage) const
  {
    context().log().info(stage);
    if (context().parameter("fail_in", "") == stage) {
      throw std::runtime_error("no geometry in " + stage);
    }
  }
};

class Configured : public tp::Pipeline<Inputs, Report> {
 public:
  void initializePipeline() override
  {
    read_ = {
        context().parameter<std::string>("name"),
        std::to_string(context().parameter<float>("cut", 0.5F)),
        std::to_string(context().parameter<std::uint8_t>("layers", 4)),
        std::to_string(context().parameter("offset", -1)),
        context().parameter("fast", false) ? "fast" : "slow"};
  }

 private:
  void runPipeline(const Inputs& /*in*/, Report& out) override
  {
    out.text.assign(read_);
  }

  std::vector<std::string> read_;
};

void withContext(const Inputs& /*in*/, Report& out, tp::Context& context)
{
  out.text.assign({context.parameter("name", "none"), context.request().id()});
}

void contextFirst(const tp::Context& context, const Inputs& /*in*/, Report& out)
{
  out.text.set(context.modelName());
}

// The request parameter `how` picks the mistake.
void misbehave(const Inputs& in, Outputs& out, tp::Context& context)
{
  const std::string how = context.request().parameter("how", "");
  if (how == "invalid") {
    throw tp::InvalidArgument("no such detector");
  }
  if (how == "code") {
    throw tp::Error(tp::ErrorCode::NotFound, "no such run");
  }
  if (how == "integer") {
    throw 42;  // NOLINT(bugprone-std-exception-baseclass): the point
  }
  if (how == "message") {
    throw std::runtime_error(std::string(in.x.begin(), in.x.end()));
  }
  if (how == "unwritten") {
    return;
  }
  if (how == "assign") {
    out.y.assign(in.x);
    return;
  }
  if (how == "own outputs") {
    Outputs().y.allocate(1);
  }
  const auto y = out.y.allocate(in.x(0));
  if (how == "twice") {
    out.y.allocate(1);
  }
  if (how == "late") {
    throw std::logic_error("after allocating");
  }
  std::fill(y.begin(), y.end(), 7);
}

template <typename In, typename Out = Outputs>
void declaring(const In& /*in*/, Out& /*out*/)
{
}

struct Twice {
  tp::Input<float> a{"X"};
  tp::Input<float> b{"X"};
};
struct HalfBatched {
  tp::Input<float, tp::Batch, 3> x{"X"};
};
struct Nothing {};
struct OnDevice {
  tp::DeviceInput<float, -1> x{"X"};
};

template <std::size_t Count, std::size_t NameBytes>
struct Many {
  Many()
  {
    for (std::size_t i = 0; i < Count; ++i) {
      std::string name = std::to_string(i);
      name.resize(NameBytes, '_');
      all[i].emplace(name);
    }
  }
  std::optional<tp::Input<std::int64_t>> all[Count];
};

void sumOfMany(const Many<1024, 255>& in, Outputs& out)
{
  const auto y = out.y.allocate(1);
  for (const auto& input : in.all) {
    y(0, 0) += input ? (*input)() : 0;
  }
}

struct Deep {
  tp::Input<float, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, 2> x{"X"};
};

void deepest(const Deep& in, Outputs& out)
{
  out.y.assign(in.x);
}

}  // namespace

TRITON_PIPELINE(Staged)
TRITON_PIPELINE(Configured)
TRITON_PIPELINE_FUNCTION(withContext)
TRITON_PIPELINE_FUNCTION(contextFirst)
TRITON_PIPELINE_FUNCTION(misbehave)
TRITON_PIPELINE_FUNCTION(sumOfMany)
TRITON_PIPELINE_FUNCTION(deepest)
TRITON_PIPELINE_FUNCTION(declaring<Twice>)
TRITON_PIPELINE_FUNCTION(declaring<HalfBatched>)
TRITON_PIPELINE_FUNCTION(declaring<Nothing>)
TRITON_PIPELINE_FUNCTION(declaring<OnDevice>)
TRITON_PIPELINE_FUNCTION(declaring<Outputs, Inputs>)
TRITON_PIPELINE_FUNCTION(declaring<Many<1025, 8>>)
TRITON_PIPELINE_FUNCTION(declaring<Many<1, 256>>)

// tensors.cc has a class of this name too, with other code.
class Doubler : public tp::BaseCustomBackend {
 public:
  std::vector<int> runPipeline(std::vector<int> /*inputs*/) override
  {
    return {-1};
  }
};
TRITON_PIPELINE(Doubler)
