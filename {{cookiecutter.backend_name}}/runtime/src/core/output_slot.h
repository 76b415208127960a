// Holds what one member of an Outputs struct is given, until it is sent.
#pragma once

#include <optional>

#include "core/mover.h"

namespace triton_pipeline::detail {

class OutputSlot {
 public:
  void attach(OutputBase& member, const Port& port, Frame& frame) noexcept;

  const Port& port() const noexcept { return *port_; }
  bool written() const noexcept { return written_; }

  // `shape` is the one that the pipeline sees.
  Memory allocate(const Shape& shape, bool zeroed);
  const Shape& shape() const noexcept { return shape_; }

  // Puts it in each response that wants it. Complete after Device::wait.
  void deliver();

  void clear() noexcept;
  void trim() noexcept;

 private:
  std::size_t checkedSize(const Shape& shape) const;
  Memory place(std::size_t size);
  void deliverStrings();

  const Port* port_ = nullptr;
  Frame* frame_ = nullptr;
  bool written_ = false;
  Shape shape_;  // as Triton wants it
  Memory memory_;
  std::optional<Memory> inResponse_;
  Buffer staging_;
  Buffer bounce_;
  std::vector<std::string> strings_;
};

}  // namespace triton_pipeline::detail
