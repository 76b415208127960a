// The class that a pipeline derives from.
#pragma once

#include <triton_pipeline/context.h>
#include <triton_pipeline/deferred.h>

#include <vector>

namespace triton_pipeline {
namespace detail {

class Engine;
class PipelineBase;
class Scheduler;

// Not members, since each of those hides the user's globals of its name.
Engine& engineOf(const PipelineBase& pipeline);
RequestRef currentRequestOf(const PipelineBase& pipeline);
bool sendOutputs(const PipelineBase& pipeline, const void* outputs);

class PipelineBase {
 public:
  // Redeclare as true to let Triton start the instances at the same time,
  // with isolation=none.
  static constexpr bool kParallelLoading = false;

  PipelineBase(const PipelineBase&) = delete;
  PipelineBase& operator=(const PipelineBase&) = delete;
  virtual ~PipelineBase() = default;

  // An exception from here fails the load; finalizePipeline is then skipped.
  virtual void initializePipeline() {}
  virtual void finalizePipeline() {}

  Context& context() const;

 protected:
  PipelineBase();

 private:
  // Override it for omp_set_num_threads and whatever else holds for one thread:
  // it runs once on the thread that runs requests, before the first of them.
  // Private, so that a call meant for a global of this name does not compile.
  virtual void initializeThread() {}

  virtual void invoke(Frame& frame) = 0;
  virtual void invokeBatch(const std::vector<Frame*>& /*frames*/) {}

  Engine* engine_;
  friend Engine& engineOf(const PipelineBase& pipeline);
  friend class Scheduler;
};

}  // namespace detail

// One request among those that runBatch gets.
template <typename Inputs, typename Outputs, bool Defers = false>
class Call {
 public:
  explicit Call(detail::Frame& frame)
      : in(*static_cast<const Inputs*>(detail::inputsOf(frame))),
        out(*static_cast<Outputs*>(detail::outputsOf(frame))),
        request(detail::refOf(frame)),
        ref_(detail::refOf(frame))
  {
  }

  // Fails this request alone.
  void fail(const std::exception_ptr& error) const noexcept
  {
    detail::failRequest(ref_, error);
  }
  template <typename E>
  void fail(const E& error) const noexcept
  {
    fail(detail::asThrown(error));
  }

  const Inputs& in;
  Outputs& out;
  TypedRequest<Inputs, Outputs, Defers> request;

 private:
  detail::RequestRef ref_;
};

// Triton makes one for each instance, and never calls it twice at once.
template <typename In, typename Out, bool Defers = false>
class Pipeline : public detail::PipelineBase {
 public:
  using PipelineInputs = In;
  using PipelineOutputs = Out;
  using Calls = std::vector<Call<In, Out, Defers>>;

  // Override one of these two; TRITON_PIPELINE checks that.
  virtual void runPipeline(const In& /*in*/, Out& /*out*/)
  {
    throw Error(
        "the pipeline's runPipeline has other arguments; declare it as: void "
        "runPipeline(const Inputs& in, Outputs& out) override");
  }

  // Gets all the requests that Triton batched, unjoined, in place of
  // runPipeline.
  virtual void runBatch(const Calls& /*calls*/)
  {
    throw Error(
        "the pipeline's runBatch has other arguments; rename it, or declare it "
        "as: void runBatch(const Calls& calls) override");
  }

  TypedRequest<In, Out, Defers> request() const
  {
    return TypedRequest<In, Out, Defers>(detail::currentRequestOf(*this));
  }

  // In a stream, sends what is written so far as one response and clears
  // `out`. False once nobody listens.
  bool send(Out& out) const { return detail::sendOutputs(*this, &out); }

 private:
  void invoke(detail::Frame& frame) final
  {
    runPipeline(
        *static_cast<const In*>(detail::inputsOf(frame)),
        *static_cast<Out*>(detail::outputsOf(frame)));
  }

  void invokeBatch(const std::vector<detail::Frame*>& frames) final
  {
    calls_.clear();
    for (detail::Frame* frame : frames) {
      calls_.emplace_back(*frame);
    }
    runBatch(calls_);
  }

  Calls calls_;
};

// A pipeline that may call request().defer(). Its request can end while it
// still runs, so it gets copies of its tensors, and its requests are never
// joined.
template <typename In, typename Out>
using DeferringPipeline = Pipeline<In, Out, true>;

}  // namespace triton_pipeline
