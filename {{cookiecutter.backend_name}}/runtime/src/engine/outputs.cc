// What an output does out of line.
#include <triton_pipeline/output_base.h>

#include "engine/output_slot.h"

namespace triton_pipeline::detail {

OutputSlot& OutputBase::slot() const
{
  if (slot_ == nullptr) {
    throwNoRequest(name());
  }
  return *slot_;
}

bool OutputBase::requested() const
{
  return slot().requested();
}

std::size_t OutputBase::expectedSize() const
{
  return slot().expectedSize();
}

void OutputBase::omit()
{
  slot().omit();
}

Allocation OutputBase::allocateWith(
    const std::int64_t* open, std::size_t count, bool zeroed)
{
  return slot().allocateWith(open, count, zeroed);
}

Allocation OutputBase::allocateHolding(std::size_t elements)
{
  return slot().allocateHolding(elements);
}

Allocation OutputBase::allocateLike(
    const std::int64_t* extents, std::size_t rank, bool zeroed)
{
  return slot().allocateLike(extents, rank, zeroed);
}

void OutputBase::makeRoom(std::size_t bytes)
{
  slot().makeRoom(bytes);
}

void OutputBase::appendText(std::string_view text)
{
  slot().appendText(text);
}

void OutputBase::copyInto(
    const Allocation& to, const void* from, std::size_t bytes, int device)
{
  const Device& own = slot().device();
  own.copy(
      {to.data, bytes, {to.device, false}},
      {const_cast<void*>(from), bytes, {device, false}});
  own.wait();  // the source may be a temporary
}

}  // namespace triton_pipeline::detail
