#include "client/grpc/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "core/failure.h"
#include "core/files.h"

namespace triton_pipeline::detail {
namespace {

std::shared_ptr<grpc::Channel> channelTo(
    std::string server, const ClientOptions& options, int index)
{
  const std::string_view https = "https://";
  const bool secure = server.compare(0, https.size(), https) == 0;
  server.erase(0, secure ? https.size() : 0);
  if (server.empty() || server.find_first_of("/ ") != std::string::npos) {
    refuse(
        {"a server is written host:port or https://host:port; got \"", server,
         "\""});
  }
  if (!secure && !(options.tlsCa + options.tlsCert + options.tlsKey).empty()) {
    refuse({"ClientOptions has files for TLS; write https://", server});
  }
  if (options.tlsCert.empty() != options.tlsKey.empty()) {
    refuse({"ClientOptions needs both tlsCert and tlsKey, or neither"});
  }
  const auto pem = [](const std::string& path) {
    return path.empty() ? "" : readFile(path);
  };
  const auto credentials =
      secure
          ? grpc::SslCredentials(
                {pem(options.tlsCa), pem(options.tlsKey), pem(options.tlsCert)})
          : grpc::InsecureChannelCredentials();

  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt("triton_pipeline.connection", index);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Finds a host that has gone without a word. Triton drops a client that pings
  // more often than every 5 minutes.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 6 * 60 * 1000);
  return grpc::CreateCustomChannel(server, credentials, arguments);
}

}  // namespace

class Rpc : public std::enable_shared_from_this<Rpc> {
 public:
  Rpc(Connection& connection, RpcRequest request)
      : connection_(connection), request_(std::move(request))
  {
  }

  void start()
  {
    unary_.reset();
    stream_.reset();
    context_ = std::make_unique<grpc::ClientContext>();
    if (const auto error = attempt([this] { prepare(); })) {
      status_ = {grpc::StatusCode::UNAUTHENTICATED, Failure(error).message()};
      connection_.loop_.post([self = shared_from_this()] { self->end(); });
      return;
    }
    const std::string method =
        concat({"/inference.GRPCInferenceService/", request_.method});
    grpc::CompletionQueue* queue = connection_.loop_.queue();
    if (request_.streams) {
      stream_ = connection_.stub_.PrepareCall(context_.get(), method, queue);
      stream_->StartCall(then(&Rpc::write));
    } else {
      unary_ = connection_.stub_.PrepareUnaryCall(
          context_.get(), method, request_.bytes, queue);
      unary_->StartCall();
      unary_->Finish(&response_, &status_, then(&Rpc::finished));
    }
  }

  void cancel()
  {
    mayRestart_ = false;
    context_->TryCancel();
  }

 private:
  void prepare()
  {
    token_ = connection_.headers_.addTo(*context_);
    if (request_.hasDeadline) {
      context_->set_deadline(
          std::chrono::system_clock::now() + std::chrono::seconds(10));
    }
    if (connection_.compression_ != Compression::None) {
      const bool gzip = connection_.compression_ == Compression::Gzip;
      context_->set_compression_algorithm(
          gzip ? GRPC_COMPRESS_GZIP : GRPC_COMPRESS_DEFLATE);
    }
  }

  void* then(void (Rpc::*step)(bool))
  {
    return connection_.loop_.tag(
        [self = shared_from_this(), step](bool ok) { (*self.*step)(ok); });
  }

  // Once a step of a stream has failed, a read fails too.
  void write(bool ok)
  {
    if (ok) {
      stream_->WriteLast(request_.bytes, {}, then(&Rpc::read));
    } else {
      read(false);
    }
  }

  void read(bool /*ok*/) { stream_->Read(&response_, then(&Rpc::received)); }

  void received(bool ok)
  {
    if (ok) {
      respond();
      read(true);
    } else {
      stream_->Finish(&status_, then(&Rpc::finished));
    }
  }

  void finished(bool /*ok*/)
  {
    if (unary_ && status_.ok()) {
      respond();
    }
    if (isUnauthorized(status_) && std::exchange(mayRestart_, false) &&
        connection_.headers_.replace(token_)) {
      start();
    } else {
      end();
    }
  }

  void respond()
  {
    mayRestart_ = false;
    if (!connection_.closed_) {
      request_.onResponse(response_);
    }
    response_.Clear();
  }

  void end()
  {
    connection_.rpcs_.erase(shared_from_this());
    if (!connection_.closed_) {
      request_.onEnd(status_);
    }
  }

  Connection& connection_;
  const RpcRequest request_;
  std::string token_;
  bool mayRestart_ = true;  // with a new token

  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> unary_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer response_;
  grpc::Status status_;
};

Connection::Connection(
    EventLoop& loop, Headers& headers, std::string server,
    const ClientOptions& options, int index)
    : loop_(loop),
      headers_(headers),
      server_(std::move(server)),
      compression_(options.compression),
      stub_(channelTo(server_, options, index))
{
}

std::function<void()> Connection::start(RpcRequest request)
{
  const auto rpc = std::make_shared<Rpc>(*this, std::move(request));
  rpcs_.insert(rpc);
  rpc->start();
  return [weak = std::weak_ptr(rpc)] {
    if (const std::shared_ptr<Rpc> running = weak.lock()) {
      running->cancel();
    }
  };
}

void Connection::close()
{
  closed_ = true;
  for (const std::shared_ptr<Rpc>& rpc : rpcs_) {
    rpc->cancel();
  }
}

bool isUnauthorized(const grpc::Status& status) noexcept
{
  return status.error_code() == grpc::StatusCode::UNAUTHENTICATED ||
         status.error_code() == grpc::StatusCode::PERMISSION_DENIED;
}

Error errorOf(const grpc::Status& status, const std::string& server)
{
  const std::string message = status.error_message();
  if (isUnauthorized(status)) {
    return InvalidArgument(
        concat({server, " needs another token or header: ", message}));
  }
  switch (status.error_code()) {
    case grpc::StatusCode::INVALID_ARGUMENT:
      return InvalidArgument(message);
    case grpc::StatusCode::INTERNAL:
      return {ErrorCode::Internal, message};
    case grpc::StatusCode::NOT_FOUND:
      return {ErrorCode::NotFound, message};
    case grpc::StatusCode::ALREADY_EXISTS:
      return {ErrorCode::AlreadyExists, message};
    case grpc::StatusCode::UNIMPLEMENTED:
      return {ErrorCode::Unsupported, message};
    case grpc::StatusCode::UNAVAILABLE:
    case grpc::StatusCode::DEADLINE_EXCEEDED:
    case grpc::StatusCode::CANCELLED:  // by a server that stops, or sheds load
      return {
          ErrorCode::Unavailable,
          concat({server, " is unavailable: ", message})};
    default:
      return {ErrorCode::Unknown, concat({server, ": ", message})};
  }
}

}  // namespace triton_pipeline::detail
