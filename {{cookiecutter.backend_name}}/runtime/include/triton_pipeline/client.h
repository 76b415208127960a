// Calling a model from a program of your own: over gRPC, or in its process.
#pragma once

#include <triton_pipeline/declaration.h>
#include <triton_pipeline/model.h>

#include <functional>
#include <map>

namespace triton_pipeline {

struct ClientOptions;

namespace detail {

class ClientCallee;
class ClientState;

// The tensors that a typed client was built for. A shape has the batch dim.
struct ExpectedTensors {
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

}  // namespace detail

// A call copies the inputs that it borrows, so they may change at once.
class ClientModel : public Model {
 public:
  ClientModel() = default;
  explicit ClientModel(
      const std::shared_ptr<const detail::ClientCallee>& callee);

  using Model::infer;

  // Returns at once. `onDone` gets a future that is ready, on the client's one
  // thread for callbacks. An exception that leaves it ends the program.
  void infer(
      Tensors inputs, std::function<void(Future)> onDone,
      const CallOptions& options = {}) const;
};

// Safe from any number of threads. Copies share the connections. The last copy
// of a client or of its models waits for the calls that have not been given up.
class Client {
 public:
  // "host:port", or "https://host:port" for TLS, with commas between several.
  // It connects at the first call.
  explicit Client(std::string_view servers);
  Client(std::string_view servers, const ClientOptions& options);

  // Runs the pipeline that is linked into this program, one request at a time.
  // With no `repository`, it reads the models of the project that built it.
  static Client local(std::string_view repository = {});

  ClientModel model(std::string_view name, std::int64_t version = -1) const
  {
    return checkedModel(name, version, nullptr);
  }

 private:
  explicit Client(std::shared_ptr<detail::ClientState> state)
      : state_(std::move(state))
  {
  }

  ClientModel checkedModel(
      std::string_view name, std::int64_t version,
      std::shared_ptr<const detail::ExpectedTensors> expected) const;

  std::shared_ptr<detail::ClientState> state_;

  template <typename Declaration>
  friend class TypedModel;
};

enum class Compression { None, Deflate, Gzip };

struct ClientOptions {
  // PEM files, for https. With no authority, the system's are trusted.
  std::string tlsCa;
  std::string tlsCert;
  std::string tlsKey;

  // Gives a bearer token. It is asked again when a server refuses the last.
  std::function<std::string()> token;
  std::map<std::string, std::string> headers;
  Compression compression = Compression::None;  // of requests

  // For calls whose CallOptions have none. 0: no limit.
  std::chrono::microseconds timeout{0};
  // Whether a time-out or cancel() also cancels infer() in the server. Triton
  // 24.10 can crash or hang of that.
  bool cancelOnServer = false;

  std::size_t connectionsPerServer = 1;
  // Of one model, on one connection. Further calls wait inside the client.
  std::size_t maxInFlight = 64;
  // How often a request is sent at most, while the answer is "unavailable".
  std::size_t attempts = 3;
  // How long a call waits while no server can be reached.
  std::chrono::microseconds waitForServer = std::chrono::seconds(10);
  // Takes such a call at once, and one that has used up its attempts.
  std::optional<Client> fallback;
};

inline Client::Client(std::string_view servers) : Client(servers, {}) {}

}  // namespace triton_pipeline
