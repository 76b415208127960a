// tp::Client's models, whatever carries their calls.
#include "calls/callee.h"
#include "client/client_state.h"

namespace triton_pipeline {

class detail::ClientCallee final : public Callee {
 public:
  ClientCallee(
      std::shared_ptr<ClientState> client, ModelId model,
      std::shared_ptr<const ExpectedTensors> expected)
      : client_(std::move(client)),
        model_(std::move(model)),
        expected_(std::move(expected))
  {
  }

  std::shared_ptr<PendingCall> start(
      Tensors inputs, const CallOptions& options,
      bool oneResponse) const override
  {
    return client_->start(
        {model_, expected_, options, !oneResponse, nullptr}, std::move(inputs),
        nullptr);
  }

  void startWithCallback(
      Tensors inputs, const CallOptions& options,
      ClientState::Callback onDone) const
  {
    client_->start(
        {model_, expected_, options, false, nullptr}, std::move(inputs),
        std::move(onDone));
  }

  bool ready() const override { return client_->transport()->ready(model_); }

  void setLoaded(bool loaded) const override
  {
    client_->transport()->setLoaded(model_.name, loaded);
  }

 private:
  const std::shared_ptr<ClientState> client_;
  const ModelId model_;
  const std::shared_ptr<const ExpectedTensors> expected_;
};

ClientModel::ClientModel(
    const std::shared_ptr<const detail::ClientCallee>& callee)
    : Model(callee)
{
}

void ClientModel::infer(
    Tensors inputs, std::function<void(Future)> onDone,
    const CallOptions& options) const
{
  static_cast<const detail::ClientCallee&>(callee()).startWithCallback(
      std::move(inputs), options, std::move(onDone));
}

ClientModel Client::checkedModel(
    std::string_view name, std::int64_t version,
    std::shared_ptr<const detail::ExpectedTensors> expected) const
{
  return ClientModel(
      std::make_shared<detail::ClientCallee>(
          state_, detail::ModelId{std::string(name), version},
          std::move(expected)));
}

}  // namespace triton_pipeline
