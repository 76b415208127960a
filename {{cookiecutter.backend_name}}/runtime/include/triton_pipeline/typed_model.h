// tp::ClientModel's calls with a model's own Inputs and Outputs. The build
// writes each model's Declaration, in <backend/client.h>.
#pragma once

#include <triton_pipeline/client.h>
#include <triton_pipeline/client_tensors.h>

namespace triton_pipeline {
namespace detail {

template <typename Declaration>
typename Declaration::Outputs typedOutputs(Result result)
{
  typename Declaration::Outputs outputs;
  for (ClientTensor* member : Declaration::members(outputs)) {
    if (result.has(member->name())) {
      member->hold(result.tensor(member->name()));
    }
  }
  static_cast<Result&>(outputs) = std::move(result);
  return outputs;
}

}  // namespace detail

template <typename Declaration>
class TypedFuture : private Future {
 public:
  TypedFuture() = default;
  explicit TypedFuture(Future untyped) : Future(std::move(untyped)) {}

  typename Declaration::Outputs get()
  {
    return detail::typedOutputs<Declaration>(Future::get());
  }

  using Future::cancel;
  using Future::valid;
  using Future::wait;
  using Future::wait_for;
  using Future::wait_until;
};

template <typename Declaration>
class TypedStream {
 public:
  using Iterator =
      detail::StreamIterator<TypedStream, typename Declaration::Outputs>;

  explicit TypedStream(ResultStream stream) : stream_(std::move(stream)) {}

  std::optional<typename Declaration::Outputs> next()
  {
    if (std::optional<Result> result = stream_.next()) {
      return detail::typedOutputs<Declaration>(std::move(*result));
    }
    return std::nullopt;
  }
  void cancel() noexcept { stream_.cancel(); }

  Iterator begin() { return Iterator(*this); }
  static Iterator end() { return {}; }

 private:
  ResultStream stream_;
};

// Before its first call to a server, it checks that the model there has the
// tensors that it was built for.
template <typename Declaration>
class TypedModel {
 public:
  using Inputs = typename Declaration::Inputs;
  using Outputs = typename Declaration::Outputs;
  using Future = TypedFuture<Declaration>;

  explicit TypedModel(
      const Client& client, std::string_view name = Declaration::kName,
      std::int64_t version = -1)
      : model_(client.checkedModel(name, version, expected()))
  {
  }

  Future infer(const Inputs& inputs, const CallOptions& options = {}) const
  {
    return Future(model_.infer(tensorsOf(inputs), options));
  }

  void infer(
      const Inputs& inputs, std::function<void(Future)> onDone,
      const CallOptions& options = {}) const
  {
    const auto typed = [onDone =
                            std::move(onDone)](triton_pipeline::Future done) {
      onDone(Future(std::move(done)));
    };
    model_.infer(tensorsOf(inputs), typed, options);
  }

  TypedStream<Declaration> stream(
      const Inputs& inputs, const CallOptions& options = {}) const
  {
    return TypedStream<Declaration>(model_.stream(tensorsOf(inputs), options));
  }

  bool ready() const { return model_.ready(); }

 private:
  static std::shared_ptr<const detail::ExpectedTensors> expected()
  {
    const auto tensors = std::make_shared<detail::ExpectedTensors>();
    const Inputs inputs;
    for (const detail::ClientTensor* member : Declaration::members(inputs)) {
      tensors->inputs.push_back(member->spec());
    }
    Outputs outputs;
    for (const detail::ClientTensor* member : Declaration::members(outputs)) {
      tensors->outputs.push_back(member->spec());
    }
    return tensors;
  }

  static Tensors tensorsOf(const Inputs& inputs)
  {
    Tensors tensors;
    for (const detail::ClientTensor* member : Declaration::members(inputs)) {
      if (member->has_value()) {
        tensors.push_back(member->tensor());
      }
    }
    return tensors;
  }

  ClientModel model_;
};

}  // namespace triton_pipeline
