// One connection to a server, and the gRPC calls on it. Apart from its
// constructor, all of this runs on the event loop.
#pragma once

#include <grpcpp/generic/generic_stub.h>

#include <set>

#include "client/grpc/event_loop.h"
#include "client/grpc/headers.h"

namespace triton_pipeline::detail {

// One request, with one response or a stream of them.
struct RpcRequest {
  const char* method;
  grpc::ByteBuffer bytes;
  std::function<void(grpc::ByteBuffer&)> onResponse;  // must not throw
  std::function<void(const grpc::Status&)> onEnd;     // nor must this
  bool streams = false;
  bool hasDeadline = true;
};

class Rpc;

class Connection {
 public:
  // Connections with different `index`es are different sockets.
  Connection(
      EventLoop& loop, Headers& headers, std::string server,
      const ClientOptions& options, int index);

  const std::string& server() const noexcept { return server_; }
  std::size_t inFlight() const noexcept { return rpcs_.size(); }

  // Gives a function that cancels it. `onEnd` is called later, and once.
  std::function<void()> start(RpcRequest request);

  // Cancels every call, and tells none of them.
  void close();

 private:
  EventLoop& loop_;
  Headers& headers_;
  const std::string server_;
  const Compression compression_;
  grpc::GenericStub stub_;
  std::set<std::shared_ptr<Rpc>> rpcs_;
  bool closed_ = false;

  friend Rpc;
};

// Whether the server, or a proxy before it, refused the token or the headers.
bool isUnauthorized(const grpc::Status& status) noexcept;

// The model's own error as it is, and any other with the server's name.
Error errorOf(const grpc::Status& status, const std::string& server);

}  // namespace triton_pipeline::detail
