// Messages over a socket. One thread at a time may send, and one receive.
#pragma once

#include "core/descriptor.h"
#include "hosts/process/message.h"

namespace triton_pipeline::detail {

class Channel {
 public:
  Channel() = default;
  explicit Channel(Descriptor socket) : socket_(std::move(socket)) {}

  int socket() const noexcept { return socket_.number(); }

  // False where the other end has gone.
  bool send(const Writer& messages) const noexcept;

  enum class Got {
    Message,  // valid until the next call
    Nothing,  // within the socket's SO_RCVTIMEO
    End,
    Unread,  // the other end has gone without reading what it was sent
  };
  Got receive(Reader& message);

 private:
  Descriptor socket_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
};

}  // namespace triton_pipeline::detail
