// The pipelines of the image that the deployment and client tests serve.
#include <triton_pipeline/pipeline.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <thread>

namespace tp = triton_pipeline;

extern "C" float calibrated(float value);  // from a shared library

struct Hits {
  tp::Input<float, -1, 3> hits{"HITS"};
  tp::OptionalInput<std::int32_t> delay{"DELAY_MS"};
};

struct Transposed {
  tp::Output<float, 3, -1> transposed{"TRANSPOSED"};
};

class Transpose : public tp::Pipeline<Hits, Transposed> {
 public:
  void initializePipeline() override
  {
    if (std::filesystem::exists(context().modelDirectory() + "/broken")) {
      pause(-1);
    }
  }

  void runPipeline(const Hits& in, Transposed& out) override
  {
    if (in.delay) {
      pause(*in.delay->data());
    }
    auto transposed = out.transposed.allocate(in.hits.extent(0));
    for (std::size_t row = 0; row < in.hits.extent(0); ++row) {
      for (std::size_t column = 0; column < 3; ++column) {
        transposed(column, row) = calibrated(in.hits(row, column));
      }
    }
  }

 private:
  // A test ends a long pause by making the file `resume`.
  void pause(int milliseconds)
  {
    if (milliseconds < 0) {
      throw tp::Fatal("the GPU is gone");
    }
    const auto resume = context().modelDirectory() + "/resume";
    for (; milliseconds > 0 && !std::filesystem::exists(resume);
         milliseconds -= 5) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
};

// A tensor for each other field of gRPC's typed `contents`. INT8 and UINT16
// travel widened to 32 bits.
struct TypedIn {
  tp::Input<bool, -1> flags{"BOOL"};
  tp::Input<std::int8_t, -1> narrow{"INT8"};
  tp::Input<std::uint16_t, -1> narrowUnsigned{"UINT16"};
  tp::Input<std::int64_t, -1> wide{"INT64"};
  tp::Input<std::uint64_t, -1> wideUnsigned{"UINT64"};
  tp::Input<double, -1> reals{"FP64"};
  tp::Input<tp::Bytes, -1> strings{"BYTES"};
};

struct TypedOut {
  tp::Output<bool, -1> flags{"OUT_BOOL"};
  tp::Output<std::int8_t, -1> narrow{"OUT_INT8"};
  tp::Output<std::uint16_t, -1> narrowUnsigned{"OUT_UINT16"};
  tp::Output<std::int64_t, -1> wide{"OUT_INT64"};
  tp::Output<std::uint64_t, -1> wideUnsigned{"OUT_UINT64"};
  tp::Output<double, -1> reals{"OUT_FP64"};
  tp::Output<tp::Bytes, -1> strings{"OUT_BYTES"};
};

class Echo : public tp::Pipeline<TypedIn, TypedOut> {
 public:
  void runPipeline(const TypedIn& in, TypedOut& out) override
  {
    out.flags.assign(in.flags);
    out.narrow.assign(in.narrow);
    out.narrowUnsigned.assign(in.narrowUnsigned);
    out.wide.assign(in.wide);
    out.wideUnsigned.assign(in.wideUnsigned);
    out.reals.assign(in.reals);
    out.strings.assign(in.strings);
  }
};

TRITON_PIPELINE(Transpose)
TRITON_PIPELINE(Echo)
