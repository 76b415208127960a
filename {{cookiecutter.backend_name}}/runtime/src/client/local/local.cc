// The transport of tp::Client::local().
#include "client/client_state.h"
#include "client/local/local_repository.h"
#include "core/failure.h"

namespace triton_pipeline {
namespace detail {

extern const char* const kLocalRepository;  // the build writes it

namespace {

// All pipelines of a program start, run and end on this one thread, since their
// code may have globals.
std::shared_ptr<TaskTimer> pipelineThread()
{
  static const auto thread = std::make_shared<TaskTimer>();
  return thread;
}

class LocalTransport final : public Transport {
 public:
  explicit LocalTransport(const std::string& folder)
  {
    onThread([&] { repository_ = LocalRepository::open(folder); });
  }

  ~LocalTransport() override
  {
    attempt([this] { onThread([this] { repository_.reset(); }); });
  }

  void submit(ClientCall call) override
  {
    thread_->add({}, [this, call = std::move(call)] {
      // A sequence must not miss a step that was given up.
      if (call.pending->inFlight() || call.options.sequenceId) {
        repository_->run(call);
      }
      return false;
    });
  }

  bool ready(const ModelId& model) override
  {
    return !attempt([&] { onThread([&] { repository_->load(model); }); });
  }

  void setLoaded(const std::string& model, bool loaded) override
  {
    onThread([&] {
      repository_->unload(model);
      if (loaded) {
        repository_->load({model});
      }
    });
  }

 private:
  void onThread(const std::function<void()>& work)
  {
    const auto task = std::make_shared<std::packaged_task<void()>>(work);
    std::future<void> done = task->get_future();
    thread_->add({}, [task] {
      (*task)();
      return false;
    });
    done.get();
  }

  const std::shared_ptr<TaskTimer> thread_ = pipelineThread();
  std::shared_ptr<LocalRepository> repository_;
};

}  // namespace
}  // namespace detail

Client Client::local(std::string_view repository)
{
  const std::string folder(
      repository.empty() ? detail::kLocalRepository : repository);
  return Client(
      detail::ClientState::make(
          std::make_shared<detail::LocalTransport>(folder), {}));
}

}  // namespace triton_pipeline
