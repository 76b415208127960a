// What stands in for the server: standard error, metrics in memory, and
// functions for other models.
#pragma once

#include <triton_pipeline/runner.h>

#include <algorithm>
#include <cstdio>

#include "core/text.h"
#include "ports/host.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {

class LocalHost final : public Host {
 public:
  explicit LocalHost(const RunnerOptions& options) : options_(options) {}

  bool logs(LogLevel level) const noexcept override
  {
    return level != LogLevel::Verbose || options_.verbose;
  }

  void log(LogLevel level, const char* line) const noexcept override
  {
    std::fprintf(stderr, "%c %s\n", "IWEV"[static_cast<int>(level)], line);
  }

  std::unique_ptr<Series> makeSeries(const SeriesSpec& /*spec*/) override
  {
    return std::make_unique<Series>();
  }

  void submit(
      const CallRequest& request,
      const std::shared_ptr<CallListener>& call) override
  {
    const Arguments arguments(copiesOn(kHost, request.inputs), request.options);
    const std::vector<std::string>& names = request.options.outputs;
    const std::vector<Tensors> responses = answer(request.model, arguments);
    requireOutputs(responses, names);
    for (const Tensors& response : responses) {
      Tensors wanted;
      for (const Tensor& output : response) {
        if (names.empty() ||
            std::count(names.begin(), names.end(), output.name()) > 0) {
          wanted.push_back(output);
        }
      }
      call->deliver(Result(copiesOn(request.outputDevice, wanted), {}));
    }
    call->ended();
    call->released();
  }

  bool modelReady(const std::string& name, std::int64_t /*version*/) override
  {
    return options_.models.count(name) + options_.streamingModels.count(name) >
           0;
  }

  void setModelLoaded(const std::string& name, bool /*loaded*/) override
  {
    if (!modelReady(name, -1)) {
      raise(ErrorCode::NotFound, {"model \"", name, "\": ", kNoStandIn});
    }
  }

 private:
  static constexpr const char* kNoStandIn =
      "there is no server here; a test can give a stand-in in "
      "RunnerOptions::models";

  // The server refuses a misspelt output, so a test should fail on one too.
  static void requireOutputs(
      const std::vector<Tensors>& responses,
      const std::vector<std::string>& names)
  {
    for (const std::string& name : names) {
      const auto has = [&](const Tensors& each) {
        return Result(each, {}).has(name);
      };
      if (!responses.empty() &&
          std::none_of(responses.begin(), responses.end(), has)) {
        refuse({"the stand-in gave no output \"", name, "\""});
      }
    }
  }

  static Tensors copiesOn(int device, const Tensors& tensors)
  {
    const Device synchronous(kHost);
    Tensors copies;
    for (const Tensor& tensor : tensors) {
      copies.push_back(copyOf(tensor, device, synchronous));
    }
    return copies;
  }

  std::vector<Tensors> answer(
      const std::string& model, const Arguments& arguments) const
  {
    const auto plain = options_.models.find(model);
    if (plain != options_.models.end()) {
      return {plain->second(arguments)};
    }
    const auto streaming = options_.streamingModels.find(model);
    if (streaming == options_.streamingModels.end()) {
      raise(ErrorCode::NotFound, {kNoStandIn});
    }
    return streaming->second(arguments);
  }

  const RunnerOptions& options_;
};

}  // namespace triton_pipeline::detail
