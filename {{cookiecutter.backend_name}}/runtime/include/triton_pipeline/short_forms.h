// Two shorter ways to write a pipeline: vector in, vector out; and a function.
#pragma once

#include <triton_pipeline/inputs.h>
#include <triton_pipeline/outputs.h>
#include <triton_pipeline/pipeline_class.h>

namespace triton_pipeline {

// One INT32 [-1] tensor each way, named INPUT0 and OUTPUT0.
class BaseCustomBackend : public detail::PipelineBase {
 public:
  struct PipelineInputs {
    Input<int, -1> values{"INPUT0"};
  };
  struct PipelineOutputs {
    Output<int, -1> values{"OUTPUT0"};
  };

  virtual std::vector<int> runPipeline(std::vector<int> inputs) = 0;

  Request request() const { return context().request(); }

 private:
  void invoke(detail::Frame& frame) final
  {
    const auto& in =
        static_cast<const PipelineInputs*>(detail::inputsOf(frame))->values;
    static_cast<PipelineOutputs*>(detail::outputsOf(frame))
        ->values.assign(runPipeline(std::vector<int>(in.begin(), in.end())));
  }
};

namespace detail {

// Declared only to deduce a function's Inputs and Outputs.
template <typename In, typename Out>
Pipeline<In, Out>* pipelineFor(void (*)(const In&, Out&));
template <typename In, typename Out, typename C>
std::enable_if_t<std::is_same_v<const C, const Context>, Pipeline<In, Out>*>
pipelineFor(void (*)(const In&, Out&, C&));
template <typename In, typename Out, typename C>
std::enable_if_t<std::is_same_v<const C, const Context>, Pipeline<In, Out>*>
pipelineFor(void (*)(C&, const In&, Out&));

template <auto Function>
class FunctionPipeline final
    : public std::remove_pointer_t<decltype(pipelineFor(Function))> {
  using In = typename FunctionPipeline::PipelineInputs;
  using Out = typename FunctionPipeline::PipelineOutputs;
  using Pointer = decltype(Function);

 public:
  void runPipeline(const In& in, Out& out) override
  {
    if constexpr (std::is_invocable_v<Pointer, const In&, Out&>) {
      Function(in, out);
    } else if constexpr (
        std::is_invocable_v<Pointer, const In&, Out&, Context&>) {
      Function(in, out, this->context());
    } else {
      Function(this->context(), in, out);
    }
  }
};

}  // namespace detail
}  // namespace triton_pipeline
