// How an output gets its shape, and what that is checked against.
#include "core/text.h"
#include "core/types.h"
#include "engine/output_slot.h"

namespace triton_pipeline::detail {

void OutputSlot::prepareShape() noexcept
{
  shape_ = port_->onWire;
  for (std::size_t d = 0; d < port_->dims.rank(); ++d) {
    const std::size_t at = d + port_->batchDims();
    if (port_->dims[d] == -1) {
      open_[openCount_++] = static_cast<std::uint8_t>(at);
      constrained_ = constrained_ || shape_[at] != -1;
    } else if (
        __builtin_mul_overflow(fixedElements_, shape_[at], &fixedElements_)) {
      fixedElements_ = SIZE_MAX;
    }
  }
  constrained_ = constrained_ || !port_->dimNames.empty();
}

// Those of the batch dim and the fixed ones.
std::size_t OutputSlot::knownElements()
{
  if (!port_->batched) {
    return fixedElements_;
  }
  shape_[0] = static_cast<std::int64_t>(resources_->requests.rows());
  return times(fixedElements_, shape_[0]);
}

std::size_t OutputSlot::times(std::size_t elements, std::int64_t extent) const
{
  if (extent < 0 || __builtin_mul_overflow(elements, extent, &elements)) {
    throwBadSize();
  }
  return elements;
}

char OutputSlot::nameAt(std::size_t d) const noexcept
{
  const std::string& names = port_->dimNames;
  return names.empty() ? kUnnamed : names[d - port_->batchDims()];
}

std::size_t OutputSlot::shapeWith(const std::int64_t* open, std::size_t count)
{
  for (std::size_t i = 0; i != openCount_; ++i) {
    const bool given = count == openCount_ || nameAt(open_[i]) == kUnnamed;
    shape_[open_[i]] = given ? *open++ : settledExtent(nameAt(open_[i]));
  }
  std::size_t elements = knownElements();
  for (std::size_t i = 0; i != openCount_; ++i) {
    elements = times(elements, shape_[open_[i]]);
  }
  return elements;
}

std::size_t OutputSlot::shapeHolding(std::size_t elements)
{
  std::size_t step = knownElements();
  std::int64_t* open = openCount_ == 0 ? nullptr : &shape_[open_[0]];
  if (constrained_ || openCount_ > 1) {
    step = inferNamed(step, open);
  }
  if (open == nullptr ? elements != step
                      : step == 0 || elements % step != 0 ||
                            resources_->requests.exchanges().size() > 1) {
    return fillBadly(elements, step, open);
  }
  if (open != nullptr) {
    *open = static_cast<std::int64_t>(elements / step);
  }
  return elements;
}

// Fills in the names that are settled, and leaves `unknown` at the dim to
// infer.
[[gnu::noinline]] std::size_t OutputSlot::inferNamed(
    std::size_t known, std::int64_t*& unknown)
{
  unknown = nullptr;
  for (std::size_t i = 0; i != openCount_; ++i) {
    std::int64_t& extent = shape_[open_[i]];
    const char name = nameAt(open_[i]);
    extent = name == kUnnamed ? -1 : extentNamed(name);
    if (extent != -1) {
      known = times(known, extent);
    } else if (std::exchange(unknown, &extent) != nullptr) {
      raise(
          {"output \"", port_->name, "\" (", port_->describe(),
           "): only one open extent can be inferred; call allocate with them "
           "all"});
    }
  }
  return known;
}

// Where no division gives the open extent, or none that can be trusted.
[[gnu::cold, gnu::noinline]] std::size_t OutputSlot::fillBadly(
    std::size_t elements, std::size_t step, std::int64_t* open)
{
  if (open != nullptr) {
    // A joined call runs to its end, with room for them all, and is dropped.
    const bool dropped = noteAmbiguity(
        "is assigned from a flat range, which does not say whose each element "
        "is; call allocate with its extents, or assign a tp::View of its rank");
    if (step == 0 ? elements == 0 : dropped) {
      *open = step == 0
                  ? 0
                  : static_cast<std::int64_t>((elements + step - 1) / step);
      return times(step, *open);
    }
    *open = -1;
  }
  Shape declared;
  declared.assign(
      shape_.begin(), shape_.rank() - (port_->paddedScalar() ? 1 : 0));
  raise(
      {"output \"", port_->name, "\": ", elements,
       " elements do not fill shape ", declared});
}

std::size_t OutputSlot::shapeLike(const std::int64_t* extents, std::size_t rank)
{
  const bool batched = port_->batched;
  Shape given;
  given.assign(extents, rank);
  const auto rows = static_cast<std::int64_t>(resources_->requests.rows());
  if (!fits(given, port_->batchDims(), port_->dims) ||
      (batched && given[0] != rows)) {
    Shape declared = batched ? Shape{rows} : Shape();
    for (const std::int64_t dim : port_->dims) {
      declared.append(dim);
    }
    raise(
        {"output \"", port_->name, "\": an array of shape ", given,
         " does not fit shape ", declared});
  }
  std::int64_t open[kMaxRank];
  for (std::size_t i = 0; i != openCount_; ++i) {
    open[i] = given[open_[i]];
  }
  return shapeWith(open, openCount_);
}

[[gnu::noinline]] std::int64_t OutputSlot::settledExtent(char name) const
{
  const std::int64_t extent = extentNamed(name);
  if (extent == -1) {
    raise(
        {"output \"", port_->name, "\" (", port_->describe(),
         "): no input or earlier output has settled ",
         std::string_view(&name, 1), "; give allocate every open extent"});
  }
  return extent;
}

// -1 where no input that was sent, and no output that is written, has it.
std::int64_t OutputSlot::extentNamed(char name, const Port** from) const
{
  std::int64_t found = -1;
  const auto look = [&](const Port& port, const Shape& shape) {
    const std::size_t d = port.dimNames.find(name);
    if (found == -1 && d != std::string::npos && shape.rank() > 0) {
      found = shape[d + port.batchDims()];
      if (from != nullptr) {
        *from = &port;
      }
    }
  };
  for (const InputSlot& input : resources_->inputs) {
    look(input.port(), input.shape());
  }
  for (const OutputSlot& output : resources_->outputs) {
    if (output.written()) {
      look(output.port(), output.shape_);
    }
  }
  return found;
}

[[gnu::noinline]] void OutputSlot::checkAgainstOthers() const
{
  const std::size_t first = port_->batchDims();
  if (!fits(shape_, first, port_->served)) {
    raise(
        {"output \"", port_->name, "\": the pipeline gave it shape ", shape_,
         ", but config.pbtxt says ", port_->served});
  }
  for (std::size_t i = 0; i != openCount_ && ambiguity_ == nullptr; ++i) {
    const char name = nameAt(open_[i]);
    if (name == kUnnamed) {
      continue;
    }
    const Port* from = port_;
    const std::int64_t known = extentNamed(name, &from);
    const std::int64_t wanted =
        known != -1 ? known : shape_[first + port_->dimNames.find(name)];
    if (shape_[open_[i]] != wanted) {
      const std::string_view letter(&name, 1);
      raise(
          {"output \"", port_->name, "\" (", port_->describe(), ") is given ",
           letter, " = ", shape_[open_[i]], ", but \"", from->name, "\" has ",
           letter, " = ", wanted});
    }
  }
}

std::size_t OutputSlot::checkedSize(std::size_t elements) const
{
  if (constrained_) {
    checkAgainstOthers();
  }
  std::size_t size = 0;
  if (__builtin_mul_overflow(elements, unit_, &size) ||
      size > resources_->maxBytes) {
    throwBadSize();
  }
  return size;
}

[[gnu::cold]] void OutputSlot::throwBadSize() const
{
  const std::optional<std::size_t> size = product(shape_, unit_);
  if (!size) {
    raise(
        {"output \"", port_->name, "\": the size of shape ", shape_,
         " is negative or overflows"});
  }
  raise(
      {"output \"", port_->name, "\": shape ", shape_, " needs ", *size,
       " bytes, above the limit of ", resources_->maxBytes,
       "; the parameter max_output_bytes raises it"});
}

}  // namespace triton_pipeline::detail
