#include "client/client_state.h"

#include "core/failure.h"

namespace triton_pipeline::detail {
namespace {

thread_local bool runsCallbacks = false;

// A request may wait, be sent again, or outlast its time-out.
void ownInputs(Tensors& inputs)
{
  for (Tensor& input : inputs) {
    if (input.device() != kHost) {
      refuse(
          {"input \"", input.name(),
           "\" is on the GPU; a client sends host memory"});
    }
    if (!input.ownsData()) {
      const auto* data = static_cast<const char*>(input.data());
      const auto copy =
          std::make_shared<std::vector<char>>(data, data + input.bytes());
      input = {input.name(), input.type(), input.shape(), copy->data(),
               copy->size(), kHost,        copy};
    }
  }
}

}  // namespace

std::shared_ptr<ClientState> ClientState::make(
    std::shared_ptr<Transport> transport, std::chrono::microseconds timeout)
{
  const auto destroy = [](ClientState* state) {
    const auto waitAndDelete = [state] {
      state->waitForCalls();
      delete state;
    };
    // A callback that had the last copy cannot wait for itself.
    if (runsCallbacks) {
      std::thread(waitAndDelete).detach();
    } else {
      waitAndDelete();
    }
  };
  return {new ClientState(std::move(transport), timeout), destroy};
}

std::shared_ptr<PendingCall> ClientState::start(
    ClientCall call, Tensors inputs, Callback onDone)
{
  CallOptions& options = call.options;
  if (options.timeout.count() <= 0) {
    options.timeout = timeout_;
  }
  std::exception_ptr error = attempt([&] {
    ownInputs(inputs);
    if (options.outputsOnDevice) {
      refuse({"outputsOnDevice is for calls inside a server"});
    }
  });
  auto pending = std::make_shared<PendingCall>(
      call.model.name, error ? Tensors() : std::move(inputs), options.timeout,
      !call.streams, timeouts_);
  call.pending = pending;

  std::function<void()> whenOver = [this] { noteOver(); };
  if (onDone) {
    // The call holds this, and this the call, until the call is over.
    const auto task = [this, pending,
                       held = std::make_shared<Callback>(std::move(onDone))] {
      runsCallbacks = true;
      std::exchange(*held, nullptr)(Future(pending->future(), pending));
      noteOver();
      return false;
    };
    whenOver = [this, task] { callbacks_.add({}, task); };
  }
  {
    const std::lock_guard lock(mutex_);
    ++open_;
  }
  pending->begin(std::move(whenOver));
  if (!error) {
    error = attempt([&] { transport_->submit(call); });
  }
  if (error) {
    call.fail(error);
  }
  return pending;
}

void ClientState::waitForCalls() noexcept
{
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return open_ == 0; });
  lock.unlock();
  timeouts_->stop();
}

void ClientState::noteOver() noexcept
{
  const std::lock_guard lock(mutex_);
  if (--open_ == 0) {
    changed_.notify_all();
  }
}

}  // namespace triton_pipeline::detail
