// Where a pipeline instance runs, and what the server offers it.
#pragma once

#include <triton_pipeline/log.h>
#include <triton_pipeline/metrics.h>
#include <triton_pipeline/model.h>
#include <triton_pipeline/request.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

// What cudaStream_t points to, so that no CUDA header is needed here.
struct CUstream_st;

namespace triton_pipeline {
namespace detail {
class Environment;
}

// Who shares an object: all instances of the model, those of them on one GPU,
// or all instances of every model that this library serves. A worker has only
// one instance, so nothing is shared between workers.
enum class Scope { Model, Device, Process };

// Usable from the pipeline's constructor to its destructor, in any thread.
class Context : public detail::ParameterReader<Context> {
 public:
  explicit Context(detail::Environment& environment)
      : environment_(&environment)
  {
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const std::string& modelName() const noexcept;
  std::int64_t modelVersion() const noexcept;
  const std::string& instanceName() const noexcept;

  // The folder that holds config.pbtxt, and this version's folder in it.
  const std::string& modelDirectory() const noexcept;
  std::string versionDirectory() const;

  // The path of a file in the version's folder, or else in the model's.
  std::string modelFile(std::string_view name) const;

  // A tensor's dims as config.pbtxt has them, before any reshape.
  Shape configuredDims(std::string_view tensor) const;
  std::size_t maxBatchSize() const noexcept;
  const std::string& configJson() const noexcept;

  // The instance's GPU and stream; -1 and null unless its kind is KIND_GPU.
  int deviceId() const noexcept;
  CUstream_st* stream() const noexcept;

  // Makes that GPU current in a thread that the pipeline started.
  void useDevice() const;

  Log log() const noexcept;

  // While false, Triton 25.12 and later report the model as not ready. Requests
  // that come all the same are still run.
  void setReady(bool ready) noexcept;
  bool ready() const noexcept { return ready_; }

  // The labels `model` and `version` are added. Asking again gives the same
  // series, but a handle kept from start-up is faster.
  Counter counter(
      std::string_view name, std::string_view help = {},
      const Labels& labels = {}) const;
  Gauge gauge(
      std::string_view name, std::string_view help = {},
      const Labels& labels = {}) const;
  Histogram histogram(
      std::string_view name, const std::vector<double>& buckets,
      std::string_view help = {}, const Labels& labels = {}) const;
  Timer timer(std::string_view stage) const;

  // Version -1 is the one that the callee's policy picks.
  Model model(std::string_view name, std::int64_t version = -1) const;

  // The request that runPipeline was called for.
  Request request() const;

  // Calls `factory` once for the scope; it returns a T or a smart pointer to
  // one. Instances run at once, so T must be safe to use from several threads.
  template <typename T, typename Factory>
  std::shared_ptr<T> shared(Scope scope, Factory&& factory) const
  {
    return shared<T>(scope, {}, std::forward<Factory>(factory));
  }

  // `name` tells several objects of one type apart.
  template <typename T, typename Factory>
  std::shared_ptr<T> shared(
      Scope scope, std::string_view name, Factory&& factory) const
  {
    using Plain = std::remove_const_t<T>;
    const auto make = [&factory]() -> std::shared_ptr<const void> {
      if constexpr (
          std::is_convertible_v<decltype(factory()), std::shared_ptr<T>>) {
        return std::shared_ptr<T>(factory());
      } else {
        // make_shared would need a T that can be moved.
        return std::shared_ptr<T>(new Plain(factory()));
      }
    };
    return std::const_pointer_cast<T>(std::static_pointer_cast<const T>(
        share(scope, &detail::typeTag<Plain>, name, std::cref(make))));
  }

 private:
  std::shared_ptr<const void> share(
      Scope scope, const void* type, std::string_view name,
      const std::function<std::shared_ptr<const void>()>& make) const;
  const Parameter* findParameter(std::string_view key) const;
  [[noreturn]] static void missingParameter(std::string_view key);
  friend ParameterReader;

  detail::Environment* environment_;
  std::atomic<bool> ready_{true};
};

}  // namespace triton_pipeline
