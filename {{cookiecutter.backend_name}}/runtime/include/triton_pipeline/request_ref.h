// How a handle finds its request, or learns that it has ended.
#pragma once

#include <cstdint>
#include <memory>

namespace triton_pipeline::detail {

class RequestGroup;

// A group is reused for later requests, each time with a new turn.
struct RequestRef {
  std::weak_ptr<RequestGroup> group;
  std::uint64_t turn = 0;  // 0: no request
};

}  // namespace triton_pipeline::detail
