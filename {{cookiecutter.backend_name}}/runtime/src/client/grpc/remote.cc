// The transport of a tp::Client that has servers.
#include "client/client_state.h"
#include "client/grpc/dispatcher.h"
#include "client/grpc/messages.h"
#include "core/failure.h"

namespace triton_pipeline {
namespace detail {
namespace {

std::vector<std::string> splitServers(std::string_view list)
{
  std::vector<std::string> servers;
  for (std::size_t first = 0; first <= list.size();) {
    const std::size_t end = std::min(list.find(',', first), list.size());
    std::string server(list.substr(first, end - first));
    server.erase(server.find_last_not_of(' ') + 1);
    servers.push_back(server.erase(0, server.find_first_not_of(' ')));
    first = end + 1;
  }
  return servers;
}

class RemoteTransport final : public Transport {
 public:
  RemoteTransport(
      std::string_view servers, ClientOptions options,
      std::shared_ptr<Transport> fallback)
      : options_(std::move(options)),
        fallback_(std::move(fallback)),
        headers_(options_)
  {
    if (options_.connectionsPerServer * options_.maxInFlight *
            options_.attempts ==
        0) {
      refuse(
          {"ClientOptions: connectionsPerServer, maxInFlight and attempts must "
           "each be 1 or more"});
    }
    for (std::size_t index = 0; index < options_.connectionsPerServer;
         ++index) {
      for (std::string& server : splitServers(servers)) {
        connections_.emplace_back(
            *loop_, headers_, std::move(server), options_,
            static_cast<int>(index));
      }
    }
    loop_->start();
  }

  ~RemoteTransport() override
  {
    loop_->close([this] {
      for (Connection& connection : connections_) {
        connection.close();
      }
    });
  }

  void submit(ClientCall given) override
  {
    const auto call = std::make_shared<RemoteCall>();
    static_cast<ClientCall&>(*call) = std::move(given);
    call->bytes = encodeRequest(*call);
    call->arrivedAt = Route::Clock::now();
    // This can outlive the transport. The loop is closed by then.
    call->pending->onCancel([this, loop = loop_, weak = std::weak_ptr(call)] {
      loop->post([this, weak] {
        if (const std::shared_ptr<RemoteCall> open = weak.lock()) {
          dispatcherOf(open->model).giveUp(open);
        }
      });
    });
    loop_->post([this, call] { dispatcherOf(call->model).add(call); });
  }

  bool ready(const ModelId& model) override
  {
    for (Answer& answer :
         askEach("ModelReady", encodeModelQuery(model), true)) {
      if (answer.status.ok() && decodeReadiness(answer.bytes)) {
        return true;
      }
    }
    return fallback_ && fallback_->ready(model);
  }

  void setLoaded(const std::string& model, bool loaded) override
  {
    for (const Answer& answer : askEach(
             loaded ? "RepositoryModelLoad" : "RepositoryModelUnload",
             encodeLoadQuery(model), false)) {
      if (!answer.status.ok()) {
        throw errorOf(answer.status, answer.server);
      }
    }
  }

 private:
  struct Answer {
    std::string server;
    grpc::Status status;
    grpc::ByteBuffer bytes;
  };

  Dispatcher& dispatcherOf(const ModelId& model)
  {
    return dispatchers_
        .try_emplace(
            model, *loop_, connections_, model, options_, fallback_.get())
        .first->second;
  }

  // One call to each server. It waits for them all.
  std::vector<Answer> askEach(
      const char* method, const grpc::ByteBuffer& query, bool hasDeadline)
  {
    std::vector<Answer> answers(
        connections_.size() / options_.connectionsPerServer);
    std::vector<std::future<void>> ends;
    auto connection = connections_.begin();
    for (Answer& answer : answers) {
      answer.server = connection->server();
      const auto end = std::make_shared<std::promise<void>>();
      ends.push_back(end->get_future());
      const auto keep = [&answer](grpc::ByteBuffer& bytes) {
        answer.bytes.Swap(&bytes);
      };
      const auto onEnd = [&answer, end](const grpc::Status& status) {
        answer.status = status;
        end->set_value();
      };
      loop_->post([=] {
        connection->start({method, query, keep, onEnd, false, hasDeadline});
      });
      ++connection;
    }
    for (const std::future<void>& end : ends) {
      end.wait();
    }
    return answers;
  }

  const ClientOptions options_;
  const std::shared_ptr<Transport> fallback_;
  Headers headers_;
  const std::shared_ptr<EventLoop> loop_ = std::make_shared<EventLoop>();
  std::list<Connection> connections_;
  std::map<ModelId, Dispatcher> dispatchers_;
};

}  // namespace
}  // namespace detail

Client::Client(std::string_view servers, const ClientOptions& options)
    : Client(
          detail::ClientState::make(
              std::make_shared<detail::RemoteTransport>(
                  servers, options,
                  options.fallback ? options.fallback->state_->transport()
                                   : nullptr),
              options.timeout))
{
}

}  // namespace triton_pipeline
