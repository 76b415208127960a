// Pipelines that use a GPU, real or simulated. None waits for its stream.
#include <triton_pipeline/pipeline.h>

#include <thread>

#include "kernels.h"

namespace {

// What a careless library does.
void strayFrom(int own)
{
  int count = 0;
  tp::checkCuda(cudaGetDeviceCount(&count));
  tp::checkCuda(cudaSetDevice((own + 1) % count));
}

void report(const tp::Log& log, const std::string& stage, int own)
{
  int current = -1;
  cudaGetDevice(&current);
  log.info("stage ", stage, " own=", own, " current=", current);
}

// Reports the current GPU when it is destroyed.
struct Witness {
  Witness(const tp::Context& context, const std::string& stage)
      : log(context.log()), own(context.deviceId()), last(stage + "_dropped")
  {
    report(log, stage + "_made", own);
  }
  ~Witness() { report(log, last, own); }

  tp::Log log;
  int own;
  std::string last;
};

// GPU memory of a pipeline's own.
class Scratch {
 public:
  static constexpr std::size_t kCapacity = 1U << 16U;

  Scratch() { tp::checkCuda(cudaMalloc(&data_, kCapacity * sizeof(int))); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { cudaFree(data_); }

  OutputRows rows(std::size_t count, std::size_t length) const
  {
    if (count * length > kCapacity) {
      throw tp::InvalidArgument("too large for the scratch memory");
    }
    return OutputRows(static_cast<int*>(data_), count, length);
  }

 private:
  void* data_ = nullptr;
};

void copy(int* to, InputRows from, cudaStream_t stream)
{
  if (!from.empty()) {
    tp::checkCuda(cudaMemcpyAsync(
        to, from.data(), from.size() * sizeof(int), cudaMemcpyDefault, stream));
  }
}

void zero(OutputRows rows, cudaStream_t stream)
{
  tp::checkCuda(
      cudaMemsetAsync(rows.data(), 0, rows.size() * sizeof(int), stream));
}

template <bool OnDevice>
struct Inputs {
  tp::detail::BasicInput<int, OnDevice, tp::Batch, -1> x{"X"};
};

template <bool OnDevice>
struct Outputs {
  tp::detail::BasicOutput<int, OnDevice, tp::Batch, -1> y{"Y"};
};

// Y = 2 X + 1. With a host tensor it does its own copy, as a library would.
template <bool DeviceIn, bool DeviceOut>
class Affine : public tp::Pipeline<Inputs<DeviceIn>, Outputs<DeviceOut>> {
 public:
  void runPipeline(const Inputs<DeviceIn>& in, Outputs<DeviceOut>& out) override
  {
    cudaStream_t stream = this->context().stream();
    InputRows x = in.x.view();
    const OutputRows y = out.y.allocate(x.extent(1));
    if constexpr (!DeviceIn) {
      const OutputRows staged = input_.rows(x.extent(0), x.extent(1));
      copy(staged.data(), x, stream);
      x = staged;
    }
    if constexpr (DeviceOut) {
      launchAffine(x, y, stream);
    } else {
      const OutputRows staged = output_.rows(x.extent(0), x.extent(1));
      zero(staged, stream);
      launchAffine(x, staged, stream);
      copy(y.data(), staged, stream);
    }
  }

 private:
  Scratch input_;
  Scratch output_;
};

using HostToHost = Affine<false, false>;
using HostToDevice = Affine<false, true>;
using DeviceToHost = Affine<true, false>;

using In = Inputs<true>;
using Out = Outputs<true>;

// Y = 2 X + 1 on device tensors, in the way that the request's parameter `how`
// names. Its parameter `then` names a mishap that follows.
template <typename In, bool Defers>
class OnDevice : public tp::Pipeline<In, Out, Defers> {
  using tp::Pipeline<In, Out, Defers>::context;
  using tp::Pipeline<In, Out, Defers>::request;
  using tp::Pipeline<In, Out, Defers>::send;

 public:
  void runPipeline(const In& in, Out& out) override
  {
    const tp::Timer timer = context().timer("affine");
    const auto how = request().template parameter<std::string>("how", "");
    const auto then = request().template parameter<std::string>("then", "");
    context().gauge("rows").set(static_cast<double>(in.x.extent(0)));
    context()
        .gauge("misalignment")
        .set(
            static_cast<double>(
                reinterpret_cast<std::uintptr_t>(in.x.data()) % 256));
    if (how == "answer_later") {
      later([this, then](auto& deferred) {
        deferred.answer([&](const In& inLater, Out& outLater) {
          report(context().log(), "answer", context().deviceId());
          affine(inLater, outLater);
          suffer(then);
        });
      });
    } else if (how == "assign_later") {
      later([](auto& deferred) {
        deferred.out().y.assign(deferred.in().x.view());
      });
    } else if (how == "finish_later" || how == "wait_to_finish_later") {
      affine(in, out);
      suffer(then);
      later([](auto& /*deferred*/) {});
      if (how != "finish_later") {
        joinWorker();
      }
    } else if (how == "defer_first_finish_later") {
      later(
          [](auto& /*deferred*/) {},
          [&] {
            affine(in, out);
            suffer(then);
          });
    } else if (how == "stream") {
      for (int part = 0; part < 3; ++part) {
        affine(in, out);
        suffer(part == 1 ? then : "");
        send(out);
      }
    } else if (how == "assign") {
      assignTemporary(in, out);
    } else if (how == "call") {
      call(in, out);
    } else {
      const bool negative = how == "check" && hasNegative(in);
      affine(in, out);
      suffer(negative ? "throw" : then);
    }
  }

  void finalizePipeline() override { joinWorker(); }

 private:
  void affine(const In& in, Out& out) const
  {
    launchAffine(
        in.x.view(), out.y.allocate(in.x.extent(1)), context().stream());
  }

  void suffer(const std::string& mishap) const
  {
    if (mishap == "throw") {
      throw tp::InvalidArgument("refused after the launch");
    }
    if (mishap == "illegal_access" || mishap == "library_error") {
      launchIllegalAccess(context().stream());
    }
    if (mishap == "library_error") {
      throw std::runtime_error("a library's own words");
    }
    if (mishap == "capture" || mishap == "capture_and_throw") {
      tp::checkCuda(cudaStreamBeginCapture(
          context().stream(), cudaStreamCaptureModeGlobal));
    }
    if (mishap == "bad_launch") {
      launchTooManyThreads(context().stream());
    }
    if (mishap == "keep_state") {
      request().sequence().template state<std::unique_ptr<Witness>>() =
          std::make_unique<Witness>(context(), "state");
    }
    if (mishap == "stray" || mishap == "stray_and_throw") {
      strayFrom(context().deviceId());
    }
    if (mishap == "stray_and_throw" || mishap == "capture_and_throw") {
      suffer("throw");
    }
  }

  bool hasNegative(const In& in) const
  {
    std::vector<int> seen(in.x.size());
    copy(seen.data(), in.x.view(), context().stream());
    tp::checkCuda(cudaStreamSynchronize(context().stream()));
    return *std::min_element(seen.begin(), seen.end()) < 0;
  }

  static void assignTemporary(const In& in, Out& out)
  {
    std::vector<int> sevens(in.x.size(), 7);
    out.y.assign(sevens);
    std::fill(sevens.begin(), sevens.end(), 0);
  }

  // The callee reads what a kernel has yet to write.
  void call(const In& in, Out& out) const
  {
    const OutputRows staged = scratch_.rows(in.x.extent(0), in.x.extent(1));
    zero(staged, context().stream());
    launchAffine(in.x.view(), staged, context().stream());
    const tp::DeviceView<int, 2> view(
        context().deviceId(), staged.data(), in.x.extent(0), in.x.extent(1));
    tp::CallOptions options;
    options.outputs = {"Y"};
    options.outputsOnDevice = request().template parameter<bool>("on_device");
    options.timeout =
        std::chrono::seconds(request().template parameter<int>("seconds"));
    const auto callee = request().template parameter<std::string>("callee");
    if (!request().hasParameter("stays")) {
      strayFrom(context().deviceId());
    }
    const tp::Result result =
        context().model(callee).infer({{"X", view}}, options).get();
    if (options.outputsOnDevice) {
      launchAffine(
          result.deviceOutput<int, 2>("Y"), out.y.allocate(in.x.extent(1)),
          context().stream());
    } else {
      out.y.assign(result.output<int, 2>("Y"));
    }
  }

  // In a new thread, whose current GPU is 0, and which ends the request.
  template <typename Work>
  void later(
      [[maybe_unused]] const Work& work,
      [[maybe_unused]] const std::function<void()>& first = [] {})
  {
    if constexpr (Defers) {
      joinWorker();
      auto handle = request().defer();
      first();
      worker_ = std::thread([work, deferred = std::move(handle)]() mutable {
        // Holding on until the engine has let go makes this thread the last.
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        work(deferred);
        deferred.finish();
      });
    }
  }

  void joinWorker()
  {
    if (worker_.joinable()) {
      worker_.join();
    }
  }

  Scratch scratch_;
  std::thread worker_;
};

using DeviceToDevice = OnDevice<In, false>;
using Deferring = OnDevice<In, true>;

// Reports the current GPU at every stage of its life, and then changes it.
class Wanderer : public tp::Pipeline<In, Out> {
 public:
  Wanderer() { visit("constructor"); }
  ~Wanderer() override
  {
    report(context().log(), "destructor", context().deviceId());
    context().log().info("last value ", last_);
    cudaSetDevice(0);
  }

  void initializePipeline() override
  {
    visit("initialize");
    context().shared<Witness>(tp::Scope::Device, [this] {
      return std::make_unique<Witness>(context(), "shared");
    });
    if (context().parameter<bool>("bad_launch", false)) {
      launchTooManyThreads(context().stream());
    }
    strayFrom(context().deviceId());
  }

  void runPipeline(const In& in, Out& out) override
  {
    report(context().log(), "call", context().deviceId());
    auto& state = request().sequence().state<std::unique_ptr<Witness>>();
    if (!state) {
      state = std::make_unique<Witness>(context(), "state");
    }
    out.y.assign(in.x.view());
    std::thread([this] {
      context().useDevice();
      visit("thread");
    }).join();
    strayFrom(context().deviceId());
  }

  // It leaves a copy running, into a member that the destructor reads.
  void finalizePipeline() override
  {
    const OutputRows one = scratch_.rows(1, 1);
    report(context().log(), "finalize", context().deviceId());
    zero(one, context().stream());
    copy(&last_, one, context().stream());
    strayFrom(context().deviceId());
  }

 private:
  void visit(const std::string& stage) const
  {
    report(context().log(), stage, context().deviceId());
    strayFrom(context().deviceId());
  }

  Scratch scratch_;
  int last_ = -1;
};

// Answers from a table that one instance uploads for all those on its GPU.
class SharedTable : public tp::Pipeline<In, Out> {
 public:
  void runPipeline(const In& /*in*/, Out& out) override
  {
    const auto table = context().shared<Scratch>(tp::Scope::Device, [this] {
      static const int kValues[] = {1, 2, 3};
      auto made = std::make_unique<Scratch>();
      copy(
          made->rows(1, 3).data(), InputRows(kValues, 1, 3),
          context().stream());
      return made;
    });
    // Another instance's stream is not ordered after the upload, nor is this.
    launchAffine(table->rows(1, 3), zeroed(out), cudaStreamPerThread);
    tp::checkCuda(cudaStreamSynchronize(cudaStreamPerThread));
  }

 private:
  static OutputRows zeroed(Out& out)
  {
    const OutputRows y = out.y.allocateUninitialized(3);
    zero(y, cudaStreamPerThread);
    return y;
  }
};

// All the requests of a batch at once.
class AllAtOnce : public tp::Pipeline<In, Out> {
 public:
  void runBatch(const Calls& calls) override
  {
    for (const auto& call : calls) {
      launchAffine(
          call.in.x.view(), call.out.y.allocate(call.in.x.extent(1)),
          context().stream());
    }
  }
};

using Pair = std::array<int, 2>;

struct PairsIn {
  tp::DeviceInput<int, tp::Batch, -1, 2> x{"X"};
  tp::Input<int, tp::Batch, -1> offsets{"OFFSETS"};
};

struct PairsOut {
  tp::DeviceOutput<int, tp::Batch, -1, 2> last{"LAST"};
  tp::DeviceOutput<int, tp::Batch, -1> lengths{"LENGTHS"};
};

// Gives the last list of a request's first row, and the lengths of them all.
void lastList(const PairsIn& in, PairsOut& out)
{
  const auto lists =
      tp::jagged(in.x.rows<Pair>().slice(0), in.offsets.view().slice(0));
  auto lengths = out.lengths.appender();
  for (const tp::DeviceView<const Pair, 1> list : lists) {
    lengths.push_back(list.size());
  }
  out.last.assignRows(lists[lists.size() - 1]);
}

// Y and the state NEXT are affine(STATE), which never leaves the GPU. It reads
// on another stream than the instance's, as a library with its own does.
void iterateAffine(
    const tp::AnyDeviceInputs& in, tp::AnyDeviceOutputs& out,
    tp::Context& context)
{
  const tp::AnyInput& from =
      in[context.request().sequence().start() ? "X" : "STATE"];
  for (tp::AnyOutput& output : out) {
    const OutputRows y =
        output.allocateUninitialized(from.shape()).deviceView<int, 2>();
    zero(y, cudaStreamPerThread);
    launchAffine(from.deviceView<int, 2>(), y, cudaStreamPerThread);
  }
  tp::checkCuda(cudaStreamSynchronize(cudaStreamPerThread));
}

struct EventsIn {
  tp::DeviceInput<int, -1> x{"X"};
  tp::DeviceInput<int, -1> ends{"ENDS"};
};

struct EventsOut {
  tp::DeviceOutput<int, -1> y{"Y"};
  tp::DeviceOutput<int, tp::Batch, 1> end{"END"};
};

// A ragged batch. END is affine() of where each event ends in it.
void affineEvents(const EventsIn& in, EventsOut& out, tp::Context& context)
{
  const auto apply = [&context](const auto& from, int* to) {
    launchAffine(
        InputRows(from.data(), 1, from.size()), OutputRows(to, 1, from.size()),
        context.stream());
  };
  apply(in.x, out.y.allocate(in.x.size()).data());
  apply(in.ends, out.end.allocate().data());
}

}  // namespace

TRITON_PIPELINE_FUNCTION(affineEvents)
TRITON_PIPELINE_FUNCTION(lastList)
TRITON_PIPELINE_FUNCTION(iterateAffine)
TRITON_PIPELINE(HostToHost)
TRITON_PIPELINE(HostToDevice)
TRITON_PIPELINE(DeviceToHost)
TRITON_PIPELINE(DeviceToDevice)
TRITON_PIPELINE(Deferring)
TRITON_PIPELINE(Wanderer)
TRITON_PIPELINE(SharedTable)
TRITON_PIPELINE(AllAtOnce)
