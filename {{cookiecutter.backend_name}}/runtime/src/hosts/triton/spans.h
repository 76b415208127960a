// A request's stages, as spans in Triton's trace of it.
#pragma once

#include "hosts/triton/bridge.h"

namespace triton_pipeline::detail {

class Spans {
 public:
  // It keeps the first 1,000.
  void add(std::string_view stage, std::uint64_t start, std::uint64_t end);

  // Before the request is released. It is empty afterwards.
  void report(TRITONSERVER_InferenceTrace* trace) noexcept;

  bool empty() const noexcept { return spans_.empty(); }

 private:
  struct Span {
    std::string name;
    std::uint64_t start;
    std::uint64_t end;
  };

  std::vector<Span> spans_;
};

}  // namespace triton_pipeline::detail
