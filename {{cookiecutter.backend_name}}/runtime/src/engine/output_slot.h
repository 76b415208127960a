// Holds what one member of an Outputs struct is given, until it is sent.
#pragma once

#include <optional>

#include "engine/input_slot.h"
#include "services/request_group.h"

namespace triton_pipeline::detail {

// What a frame's output slots have in common.
struct OutputResources {
  RequestGroup& requests;
  const std::vector<InputSlot>& inputs;
  const Mover& mover;
  const std::atomic<bool>& deferred;
  std::size_t maxBytes;
  bool mayWriteInPlace = false;
};

class OutputSlot {
 public:
  void attach(
      OutputBase& member, const Port& port,
      const OutputResources& resources) noexcept;

  // For tp::Output, from any thread. These throw once the request has ended.
  bool requested() const;
  std::size_t rows() const;
  Memory allocate(const Shape& shape, bool zeroed);  // as the pipeline sees it
  const Device& device() const noexcept { return resources_->mover.device(); }

  // Its open extent is being inferred from a flat range. True where requests
  // are joined: nothing then says whose each element is.
  bool noteInferring() noexcept;
  bool ambiguous() const noexcept { return ambiguous_; }

  const Port& port() const noexcept { return *port_; }
  bool written() const noexcept { return written_; }

  // Puts it in each response that wants it. Complete after Device::wait.
  void deliver();

  void clear() noexcept;
  void trim() noexcept;

 private:
  void requireOpen() const;
  std::size_t checkedSize(const Shape& shape) const;
  Memory place(std::size_t size);
  void deliverStrings();

  const Port* port_ = nullptr;
  const OutputResources* resources_ = nullptr;
  bool written_ = false;
  bool ambiguous_ = false;
  Shape shape_;  // as Triton wants it
  Memory memory_;
  std::optional<Memory> inResponse_;
  Buffer staging_;
  Buffer bounce_;
  std::vector<std::string> strings_;
};

[[noreturn]] void throwNoRequest(const std::string& output);

}  // namespace triton_pipeline::detail
