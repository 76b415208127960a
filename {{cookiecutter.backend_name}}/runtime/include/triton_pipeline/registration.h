// The macros that hand a pipeline to the runtime.
#pragma once

#include <triton_pipeline/pipeline_class.h>
#include <triton_pipeline/short_forms.h>

#include <memory>

namespace triton_pipeline::detail {

struct Registration {
  const char* name;
  std::unique_ptr<PipelineBase> (*create)();
  std::shared_ptr<void> (*makeInputs)();
  std::shared_ptr<void> (*makeOutputs)();
  bool defers;
  bool takesBatches;
  bool parallelLoading;
  bool isFunction;
  const Registration* next;
};

// The second argument is never read. Its type is spelt differently under
// _GLIBCXX_USE_CXX11_ABI=0 and _GLIBCXX_DEBUG, so a pipeline that was compiled
// unlike the runtime fails to link instead of crashing.
bool enlistWithSameGlibcxxFlags(
    Registration& registration, const std::vector<std::string>* abi) noexcept;

template <typename P>
inline constexpr bool kDefers = std::is_base_of_v<
    DeferringPipeline<typename P::PipelineInputs, typename P::PipelineOutputs>,
    P>;

template <typename P>
using BaseOf = Pipeline<
    typename P::PipelineInputs, typename P::PipelineOutputs, kDefers<P>>;

// Where &P::member does not compile, P has made it private or overloaded it.
// These are functions, because in a variable template GCC 9 takes that for an
// error.
template <typename P>
std::is_same<decltype(&P::runPipeline), decltype(&BaseOf<P>::runPipeline)>
inheritsRunPipeline(int);
template <typename P>
std::false_type inheritsRunPipeline(long);
template <typename P>
std::is_same<decltype(&P::runBatch), decltype(&BaseOf<P>::runBatch)>
inheritsRunBatch(int);
template <typename P>
std::negation<std::is_base_of<BaseOf<P>, P>> inheritsRunBatch(long);

template <typename P>
inline constexpr bool kOverridesRunPipeline =
    !decltype(inheritsRunPipeline<P>(0))::value;
template <typename P>
inline constexpr bool kOverridesRunBatch =
    !decltype(inheritsRunBatch<P>(0))::value;

template <typename T>
std::shared_ptr<void> makeStruct()
{
  return std::make_shared<T>();
}

template <typename P>
bool registerPipeline(const char* name, bool isFunction) noexcept
{
  static_assert(
      std::is_base_of_v<PipelineBase, P>,
      "derive the class from tp::Pipeline<Inputs, Outputs>, or use "
      "TRITON_PIPELINE_FUNCTION for a function");
  static_assert(
      kOverridesRunPipeline<P> || kOverridesRunBatch<P>,
      "add: void runPipeline(const Inputs& in, Outputs& out) override");
  static Registration registration{
      name,
      []() -> std::unique_ptr<PipelineBase> { return std::make_unique<P>(); },
      &makeStruct<typename P::PipelineInputs>,
      &makeStruct<typename P::PipelineOutputs>,
      kDefers<P>,
      kOverridesRunBatch<P>,
      P::kParallelLoading,
      isFunction,
      nullptr};
  static const bool enlisted =
      enlistWithSameGlibcxxFlags(registration, nullptr);
  return enlisted;
}

}  // namespace triton_pipeline::detail

#define TP_PASTE_NOW(a, b) a##b
#define TP_PASTE(a, b) TP_PASTE_NOW(a, b)
#define TP_REGISTERED \
  [[maybe_unused]] static const bool TP_PASTE(tpRegistered, __COUNTER__)

// A library may have several; the config parameter `pipeline` then names one.
#define TRITON_PIPELINE(...)                                                \
  TP_REGISTERED = ::triton_pipeline::detail::registerPipeline<__VA_ARGS__>( \
      #__VA_ARGS__, false);

// For void f(const Inputs&, Outputs&), which may also take a tp::Context&.
#define TRITON_PIPELINE_FUNCTION(...)                             \
  TP_REGISTERED = ::triton_pipeline::detail::registerPipeline<    \
      ::triton_pipeline::detail::FunctionPipeline<&__VA_ARGS__>>( \
      #__VA_ARGS__, true);
