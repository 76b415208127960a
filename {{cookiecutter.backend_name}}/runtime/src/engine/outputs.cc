// What tp::Output does out of line.
#include <triton_pipeline/outputs.h>

#include "core/text.h"
#include "core/types.h"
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

Shape OutputBase::shapeWith(const std::int64_t* open) const
{
  Shape shape;
  if (spec().batched) {
    shape.append(static_cast<std::int64_t>(slot().rows()));
  }
  for (const std::int64_t dim : spec().dims) {
    shape.append(dim == -1 ? *open++ : dim);
  }
  return shape;
}

Shape OutputBase::shapeHolding(std::size_t count) const
{
  std::int64_t open = 1;
  const std::size_t step = product(shapeWith(&open)).value_or(SIZE_MAX);
  const bool infers = !product(spec().dims);
  // A joined call cannot tell whose the elements are. It runs to its end, with
  // room for them all, and its results are dropped.
  const bool dropped = infers && slot().noteInferring();
  const bool fills = infers ? count % step == 0 : count == step;
  if (!fills && !dropped) {
    open = -1;
    raise(
        {"output \"", name(), "\": ", count, " elements do not fill shape ",
         shapeWith(&open)});
  }
  open = static_cast<std::int64_t>(count / step + (fills ? 0 : 1));
  return shapeWith(&open);
}

Shape OutputBase::shapeLike(const Shape& source) const
{
  const bool batched = spec().batched;
  if (!fits(source, batched ? 1 : 0, spec().dims) ||
      (batched && static_cast<std::size_t>(source[0]) != slot().rows())) {
    std::int64_t open[kMaxRank];
    std::fill_n(open, kMaxRank, -1);
    raise(
        {"output \"", name(), "\": an array of shape ", source,
         " does not fit shape ", shapeWith(open)});
  }
  return source;
}

OutputBase::Allocation OutputBase::allocateAs(const Shape& shape, bool zeroed)
{
  const Memory memory = slot().allocate(shape, zeroed);
  return {memory.data, shape.begin(), memory.place.device};
}

void OutputBase::copyToDevice(
    void* to, const void* from, std::size_t bytes, int device)
{
  const Device& own = slot().device();
  own.copy(
      {to, bytes, {own.id(), false}},
      {const_cast<void*>(from), bytes, {device, false}});
  own.wait();  // the source may be a temporary
}

}  // namespace triton_pipeline::detail
