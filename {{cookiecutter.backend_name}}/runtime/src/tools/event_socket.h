// How `dev` hands over one event after another, and gets their answers.
// A message is a line of JSON, and then the bytes of each tensor that it lists,
// as they are on the wire. The other end is devtools/project/event_socket.py.
#pragma once

#include <triton_pipeline/tensor.h>

#include <cstdio>
#include <optional>

#include "core/json.h"

namespace triton_pipeline::detail {

class EventSocket {
 public:
  struct Message {
    Json header;
    Tensors tensors;
  };

  explicit EventSocket(int descriptor);
  EventSocket(const EventSocket&) = delete;
  EventSocket& operator=(const EventSocket&) = delete;
  ~EventSocket();

  // Empty once the other end has closed.
  std::optional<Message> receive();
  void send(Json header, const Tensors& tensors = {});

 private:
  Tensor receiveTensor(const Json& entry);

  std::FILE* file_;
};

}  // namespace triton_pipeline::detail
