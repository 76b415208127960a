// What a client sends with every call: its headers, and its bearer token.
#pragma once

#include <grpcpp/client_context.h>
#include <triton_pipeline/client.h>

namespace triton_pipeline::detail {

class Headers {
 public:
  // Throws for a header that gRPC would abort on.
  explicit Headers(const ClientOptions& options);

  // Gives the token that it added. Throws where there is none to be had.
  std::string addTo(grpc::ClientContext& context);

  // After a server has refused `token`: whether there is another now.
  bool replace(const std::string& token) noexcept;

 private:
  void fetchToken();

  std::map<std::string, std::string> headers_;
  const std::function<std::string()> source_;
  std::string token_;
};

}  // namespace triton_pipeline::detail
