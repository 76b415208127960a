#include "client/grpc/headers.h"

#include "core/failure.h"
#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

bool isPrintable(std::string_view text)
{
  return std::all_of(text.begin(), text.end(), [](char letter) {
    return letter >= ' ' && letter <= '~';
  });
}

}  // namespace

// No message here shows a value, which may be a secret.
Headers::Headers(const ClientOptions& options) : source_(options.token)
{
  for (const auto& [given, value] : options.headers) {
    std::string name = given;
    for (char& letter : name) {
      letter = letter >= 'A' && letter <= 'Z'
                   ? static_cast<char>(letter - 'A' + 'a')
                   : letter;
    }
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") !=
            std::string::npos) {
      refuse(
          {"ClientOptions::headers: a name holds only letters, digits, -, _ "
           "and ."});
    }
    if (!isPrintable(value)) {
      refuse({"header \"", name, "\": its value must be printable ASCII"});
    }
    headers_[name] = value;
  }
}

std::string Headers::addTo(grpc::ClientContext& context)
{
  for (const auto& [name, value] : headers_) {
    context.AddMetadata(name, value);
  }
  if (source_) {
    if (token_.empty()) {
      fetchToken();
    }
    context.AddMetadata("authorization", "Bearer " + token_);
  }
  return token_;
}

bool Headers::replace(const std::string& token) noexcept
{
  if (source_ && token_ == token) {
    attempt([this] { fetchToken(); });
  }
  return token_ != token;
}

void Headers::fetchToken()
{
  token_.clear();
  std::string token = source_();
  token.erase(token.find_last_not_of(" \t\r\n") + 1);  // as read from a file
  if (token.empty() || !isPrintable(token)) {
    refuse({"ClientOptions::token must give one line of printable ASCII"});
  }
  token_ = std::move(token);
}

}  // namespace triton_pipeline::detail
