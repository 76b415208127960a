#include "hosts/process/channel.h"

#include <sys/socket.h>

#include <cerrno>

#include "device/memory.h"

namespace triton_pipeline::detail {

bool Channel::send(const Writer& messages) const noexcept
{
  for (std::string_view rest = messages.bytes(); !rest.empty();) {
    const ssize_t sent =
        ::send(socket(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      return false;
    }
    rest.remove_prefix(sent < 0 ? 0 : static_cast<std::size_t>(sent));
  }
  return true;
}

Channel::Got Channel::receive(Reader& message)
{
  constexpr std::size_t kLeastRoom = 16384;
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 35U;
  for (;;) {
    const std::string_view held(buffer_.data() + start_, end_ - start_);
    MessageHeader header{};
    if (held.copy(reinterpret_cast<char*>(&header), sizeof(header)) ==
        sizeof(header)) {
      requireSense(
          header.size < kLargest && header.wantsReply <= 1 &&
              header.kind <= static_cast<std::uint32_t>(Say::SetModelLoaded),
          "bytes that are no message");
      if (held.size() - sizeof(header) >= header.size) {
        message = Reader(header, held.substr(sizeof(header), header.size));
        start_ += sizeof(header) + header.size;
        return Got::Message;
      }
    }
    // It grows with what has come, not with what a header promises.
    std::memmove(buffer_.data(), held.data(), start_ > 0 ? held.size() : 0);
    end_ -= std::exchange(start_, 0);
    if (end_ == 0 && buffer_.size() > Buffer::kAlwaysKept) {
      std::string().swap(buffer_);
    }
    if (buffer_.size() == end_) {
      buffer_.resize(2 * end_ + kLeastRoom);
    }
    const ssize_t got =
        recv(socket(), &buffer_[end_], buffer_.size() - end_, 0);
    if (got > 0) {
      end_ += static_cast<std::size_t>(got);
    } else if (got < 0 && errno == EAGAIN) {
      return Got::Nothing;
    } else if (got == 0 || errno != EINTR) {
      return got < 0 && errno == ECONNRESET ? Got::Unread : Got::End;
    }
  }
}

}  // namespace triton_pipeline::detail
