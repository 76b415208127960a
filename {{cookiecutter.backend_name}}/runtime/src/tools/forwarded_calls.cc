#include "tools/forwarded_calls.h"

#include <mutex>

#include "core/text.h"
#include "services/dump_folder.h"
#include "tools/event_socket.h"

namespace triton_pipeline::detail {
namespace {

class CallSocket {
 public:
  explicit CallSocket(int descriptor) : socket_(descriptor) {}

  std::vector<Tensors> call(const std::string& model, const Arguments& given)
  {
    const std::lock_guard lock(mutex_);
    socket_.send(headerFor(model, given.options()), given.tensors());
    std::vector<Tensors> responses;
    while (std::optional<EventSocket::Message> message = socket_.receive()) {
      const Json& header = message->header;
      if (header["error"].exists()) {
        raise(
            static_cast<ErrorCode>(header["code"].integer()),
            {header["error"].text()});
      }
      if (header["last"].exists()) {
        return responses;
      }
      responses.push_back(std::move(message->tensors));
    }
    raise({"`dev` has gone, in the middle of a call"});
  }

 private:
  static Json headerFor(const std::string& model, const CallOptions& options)
  {
    Json header;
    header.set("model", Json::string(model));
    header.set("parameters", listOf(options.parameters));
    if (const SequenceId& id = options.sequenceId) {
      header.set(
          "sequence",
          {id.isString() ? Json::Kind::String : Json::Kind::Number, id.str()});
      header.set("start", Json::boolean(options.sequenceStart));
      header.set("end", Json::boolean(options.sequenceEnd));
    }
    return header;
  }

  std::mutex mutex_;
  EventSocket socket_;
};

}  // namespace

void forwardCalls(
    int descriptor, const std::vector<std::string>& models,
    RunnerOptions& options)
{
  const auto socket = std::make_shared<CallSocket>(descriptor);
  for (const std::string& model : models) {
    options.streamingModels[model] = [socket, model](const Arguments& given) {
      return socket->call(model, given);
    };
  }
}

}  // namespace triton_pipeline::detail
