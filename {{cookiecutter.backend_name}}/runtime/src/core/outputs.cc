// What tp::Output does out of line.
#include <triton_pipeline/outputs.h>

#include "core/engine.h"
#include "core/frame.h"
#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline::detail {

Frame& OutputBase::frame() const
{
  if (frame_ == nullptr || !frame_->isOpen()) {
    raise(
        {"output \"", name(),
         "\" belongs to no running request; use the Outputs that runPipeline "
         "is given, and request().defer() to keep them longer"});
  }
  return *frame_;
}

bool OutputBase::requested() const
{
  return frame().requested(index_);
}

Shape OutputBase::shapeWith(const std::int64_t* open) const
{
  Shape shape;
  if (spec().batched) {
    shape.append(static_cast<std::int64_t>(frame().rows()));
  }
  for (const std::int64_t dim : spec().dims) {
    shape.append(dim == -1 ? *open++ : dim);
  }
  return shape;
}

Shape OutputBase::shapeHolding(std::size_t count) const
{
  std::int64_t open = 1;
  Shape shape = shapeWith(&open);
  const std::size_t step = product(shape).value_or(SIZE_MAX);
  std::size_t held = step;
  const Shape& dims = spec().dims;
  for (std::size_t d = 0; d < dims.rank(); ++d) {
    if (dims[d] == -1) {
      shape[shape.rank() - dims.rank() + d] =
          static_cast<std::int64_t>(count / step);
      held = count / step * step;
    }
  }
  if (held != count) {
    open = -1;
    raise(
        {"output \"", name(), "\": ", count, " elements do not fill shape ",
         shapeWith(&open)});
  }
  return shape;
}

Shape OutputBase::shapeLike(const Shape& source) const
{
  const bool batched = spec().batched;
  if (!fits(source, batched ? 1 : 0, spec().dims) ||
      (batched && static_cast<std::size_t>(source[0]) != frame().rows())) {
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
  const Memory memory = frame().allocate(index_, shape, zeroed);
  return {memory.data, shape.begin(), memory.place.device};
}

void OutputBase::copyToDevice(
    void* to, const void* from, std::size_t bytes, int device)
{
  const Device& own = frame().engine().device();
  own.copy(
      {to, bytes, {own.id(), false}},
      {const_cast<void*>(from), bytes, {device, false}});
  own.wait();  // the source may be a temporary
}

}  // namespace triton_pipeline::detail
