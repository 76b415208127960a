// Points one member of an Inputs struct at a call's data.
#pragma once

#include "engine/mover.h"

namespace triton_pipeline::detail {

class InputSlot {
 public:
  void attach(InputBase& member, const Port& port, const Mover& mover) noexcept;

  // Borrows the data, or starts copying it.
  void start(Exchanges exchanges, bool mayBorrow);

  // Once the copies are complete, makes the elements safe to read.
  void finish(Exchanges exchanges);

  void clear() noexcept;
  void trim() noexcept;

  const Memory& memory() const noexcept { return memory_; }
  bool copies() const noexcept { return !borrowed_ && memory_.size > 0; }
  const Port& port() const noexcept { return *port_; }
  // Of rank 0 where it is absent.
  const Shape& shape() const noexcept { return member_->shape_; }

 private:
  void gather(Exchanges exchanges);
  void supply(Exchanges exchanges);
  void readStrings(Exchanges exchanges);
  void normalizeBools();

  InputBase* member_ = nullptr;
  const Port* port_ = nullptr;
  const Mover* mover_ = nullptr;
  Place place_;
  Memory memory_;
  bool borrowed_ = false;
  Buffer staging_;
  Buffer bounce_;
  std::vector<std::string_view> strings_;
  std::vector<char> batchInput_;
};

}  // namespace triton_pipeline::detail
