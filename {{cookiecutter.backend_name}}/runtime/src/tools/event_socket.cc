#include "tools/event_socket.h"

#include <fcntl.h>

#include "core/files.h"
#include "core/text.h"
#include "core/types.h"
#include "model/signature.h"

namespace triton_pipeline::detail {

EventSocket::EventSocket(int descriptor) : file_(fdopen(descriptor, "r"))
{
  if (file_ == nullptr) {
    refuse({"--events is for `dev run`; give that the data set"});
  }
  // A program that the pipeline starts would hold it open after a crash.
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

EventSocket::~EventSocket()
{
  std::fclose(file_);
}

std::optional<EventSocket::Message> EventSocket::receive()
{
  std::string line;
  for (int letter = getc(file_); letter != '\n'; letter = getc(file_)) {
    if (letter == EOF) {
      return std::nullopt;
    }
    line += static_cast<char>(letter);
  }
  Message message{Json::parse(line), {}};
  for (const Json& entry : message.header["tensors"].items()) {
    message.tensors.push_back(receiveTensor(entry));
  }
  return message;
}

Tensor EventSocket::receiveTensor(const Json& entry)
{
  const auto size = static_cast<std::size_t>(entry["bytes"].integer());
  const auto bytes = std::make_shared<std::vector<char>>(size);
  if (size > 0 && std::fread(bytes->data(), 1, size, file_) != size) {
    raise({"`dev` has gone, in the middle of an event"});
  }
  const auto type = typeNamed(entry["type"].text(), &TypeInfo::wire);
  if (!type) {
    refuse({"--events: there is no data type ", entry["type"].dump()});
  }
  return {
      entry["name"].text(),
      *type,
      shapeFrom(entry["shape"]),
      bytes->data(),
      size,
      kHost,
      bytes};
}

void EventSocket::send(Json header, const Tensors& tensors)
{
  Json entries(Json::Kind::Array);
  for (const Tensor& tensor : tensors) {
    Json entry;
    entry.set("name", Json::string(tensor.name()));
    entry.set("type", Json::string(infoOf(tensor.type()).wire));
    entry.set("shape", Json::parse(tensor.shape().str()));
    entry.set("bytes", Json::number(static_cast<std::int64_t>(tensor.bytes())));
    entries.push(std::move(entry));
  }
  header.set("tensors", std::move(entries));
  bool sent = writeAll(fileno(file_), header.dump() + "\n");
  for (const Tensor& tensor : tensors) {
    const auto* data = static_cast<const char*>(tensor.data());
    sent = sent && writeAll(fileno(file_), {data, tensor.bytes()});
  }
  if (!sent) {
    raise({"`dev` has gone, and takes no more answers"});
  }
}

}  // namespace triton_pipeline::detail
