// Runs a pipeline in this process, with no server, through the same checks,
// batching and staging that it gets in Triton.
#pragma once

#include <triton_pipeline/errors.h>
#include <triton_pipeline/metrics.h>
#include <triton_pipeline/model.h>

#include <functional>
#include <map>

namespace triton_pipeline {

// What a stand-in for another model is called with, always in host memory.
class Arguments : public detail::Message {
 public:
  Arguments(Tensors inputs, CallOptions options)
      : Message(std::move(inputs), options.parameters),
        options_(std::move(options))
  {
  }

  // As the caller gave them: the sequence, the timeout and so on.
  const CallOptions& options() const noexcept { return options_; }

  template <typename T, std::size_t Rank>
  View<const detail::ReadAs<T>, Rank> input(std::string_view name) const
  {
    return tensor(name).view<T, Rank>();
  }

 private:
  CallOptions options_;
};

struct RunnerOptions {
  std::string pipeline;   // needed where the program has several
  Parameters parameters;  // these win over the config's
  std::string modelName = "pipeline";
  std::int64_t modelVersion = 1;
  // Its config.pbtxt is read, unless that is for another pipeline.
  std::string modelDirectory = ".";
  std::size_t maxBatchSize = 0;  // above 0, it wins over the config's
  bool verbose = false;          // whether log().verbose prints
  // Unset: GPU 0 where the build has CUDA and the machine a GPU, else kHost.
  std::optional<int> device;
  // Stand-ins for the models that the pipeline calls. A streaming one returns
  // all of its responses.
  std::map<std::string, std::function<Tensors(const Arguments&)>> models;
  std::map<std::string, std::function<std::vector<Tensors>(const Arguments&)>>
      streamingModels;
  // In place of config.pbtxt: another such file, or what configJson() gave.
  std::string configFile;
  std::string configJson;
};

namespace detail {
struct RunnerAccess;
}

// Shapes are those on the wire: the batch dim is there, and a scalar is {1}.
// What would reach a client as an error is thrown as tp::Error.
class Runner {
 public:
  struct Submission {
    Tensors inputs;
    CallOptions options = {};
  };

  struct StageTime {
    std::string stage;
    double seconds;
    double calls;
  };

  // Constructs and initializes the pipeline; the destructor finalizes it.
  explicit Runner(RunnerOptions options = {});
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  ~Runner();

  // A second pipeline object of the same model, as instance_group's count
  // gives. The two share what context().shared() makes, and can run at once.
  Runner anotherInstance() const;

  Result run(const Tensors& inputs, const CallOptions& options = {});

  // Runs the request as a stream, and gives every response.
  std::vector<Result> stream(
      const Tensors& inputs, const CallOptions& options = {});

  // The same, but each response goes to `onResponse` as it is sent. False
  // cancels the request.
  void stream(
      const Tensors& inputs, const CallOptions& options,
      const std::function<bool(Result)>& onResponse);

  // Hands the requests over in batches of max_batch_size rows, as Triton's
  // batcher does. The futures are ready; each has its own result or error.
  std::vector<std::future<Result>> runTogether(
      const std::vector<Submission>& requests);

  // Throws unless each request gets the same in a batch as it gets alone:
  // outputs, to a relative `tolerance`, or an error. The config says whether
  // they are streams, or each a whole sequence.
  void checkTogetherEqualsAlone(
      const std::vector<Submission>& requests, double tolerance = 1e-5);

  // One row of small values for every input that clients send, with 4 for each
  // open extent. A ragged one's extents vary with the seed.
  Tensors randomInputs(std::uint32_t seed) const;

  // A counter's or gauge's value, or the sum of what a histogram observed.
  double metric(std::string_view name, const Labels& labels = {}) const;

  // What context().timer measured so far.
  std::vector<StageTime> stageTimes() const;

 private:
  struct State;
  explicit Runner(std::unique_ptr<State> state);
  friend detail::RunnerAccess;

  std::unique_ptr<State> state_;
};

// True where the build has CUDA and the machine a GPU.
bool gpuAvailable() noexcept;

// The exit status for a test program: 0; 1, after printing what `test` threw;
// or 77, which CTest counts as skipped, where it needed a GPU and had none.
int runTest(const std::function<void()>& test) noexcept;

namespace detail {
void checkThat(bool holds, const char* condition, const char* file, int line);
}

}  // namespace triton_pipeline

// Like assert, but it throws, and stays in a release build.
#define TP_CHECK(...)                   \
  ::triton_pipeline::detail::checkThat( \
      static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
