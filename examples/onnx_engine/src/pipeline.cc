#include <triton_pipeline/padding.h>
#include <triton_pipeline/pipeline.h>

#include "values.h"

namespace {

// Each model's config.pbtxt lists the tensors of its own ONNX file.
class OnnxEngine : public tp::Pipeline<tp::AnyInputs, tp::AnyOutputs> {
 public:
  void initializePipeline() override
  {
    environment_ = context().shared<Ort::Env>(tp::Scope::Process, [] {
      return Ort::Env(ORT_LOGGING_LEVEL_WARNING, "onnx_engine");
    });
    // A session may be run from several threads, so instances share weights.
    session_ = context().shared<Ort::Session>(tp::Scope::Model, [this] {
      Ort::SessionOptions options;
      options.SetIntraOpNumThreads(context().parameter("threads", 0));
      const std::string file = context().parameter("file", "model.onnx");
      return Ort::Session(
          *environment_, context().modelFile(file).c_str(), options);
    });
  }

  void runBatch(const Calls& calls) override
  {
    std::vector<const char*> wanted;
    for (const tp::AnyOutput& output : calls.front().out) {
      wanted.push_back(output.name().c_str());
    }
    tp::runPadded(
        calls, [&](const tp::Tensors& inputs) { return run(inputs, wanted); });
  }

 private:
  tp::Tensors run(
      const tp::Tensors& inputs, const std::vector<const char*>& wanted)
  {
    std::vector<const char*> names;
    std::vector<Ort::Value> values;
    for (const tp::Tensor& input : inputs) {
      names.push_back(input.name().c_str());
      values.push_back(toValue(input));
    }
    const tp::Timer timer = context().timer("onnxruntime");
    std::vector<Ort::Value> results = session_->Run(
        Ort::RunOptions(nullptr), names.data(), values.data(), values.size(),
        wanted.data(), wanted.size());
    tp::Tensors outputs;
    for (std::size_t i = 0; i < results.size(); ++i) {
      outputs.push_back(toTensor(wanted[i], std::move(results[i])));
    }
    return outputs;
  }

  std::shared_ptr<Ort::Env> environment_;  // first, so that it is freed last
  std::shared_ptr<Ort::Session> session_;
};

}  // namespace

TRITON_PIPELINE(OnnxEngine)
