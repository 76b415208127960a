// How an output gets its shape, and what that is checked against.
#include "core/text.h"
#include "core/types.h"
#include "engine/output_slot.h"

namespace triton_pipeline::detail {

char OutputSlot::nameAt(std::size_t d) const noexcept
{
  const std::string& names = port_->dimNames;
  return names.empty() ? kUnnamed : names[d - port_->batchDims()];
}

void OutputSlot::shapeWith(const std::int64_t* open, std::size_t count)
{
  for (const std::size_t d : open_) {
    const bool given = count == open_.size() || nameAt(d) == kUnnamed;
    shape_[d] = given ? *open++ : settledExtent(nameAt(d));
  }
}

void OutputSlot::shapeHolding(std::size_t elements)
{
  std::int64_t* unknown = inferNamed();
  const std::size_t step = sizeInUnits(1);
  if (unknown == nullptr && elements == step) {
    return;
  }
  if (unknown != nullptr) {
    // A joined call runs to its end, with room for them all, and is dropped.
    const bool dropped =
        !port_->flat &&
        resources_->requests.requireOwnCall(
            {"output \"", port_->name,
             "\" is assigned from a flat range, which does not say whose each "
             "element is; call allocate with its extents, or assign a tp::View "
             "of its rank"});
    if (step == 0 ? elements == 0 : dropped || elements % step == 0) {
      *unknown = static_cast<std::int64_t>(
          step == 0 ? 0 : (elements + step - 1) / step);
      return;
    }
    *unknown = -1;
  }
  Shape declared;
  declared.assign(
      shape_.begin(), shape_.rank() - (port_->paddedScalar() ? 1 : 0));
  raise(
      {"output \"", port_->name, "\": ", elements,
       " elements do not fill shape ", declared});
}

// Fills in the names that are settled. Gives the extent that is left to infer,
// set to 1, or null.
std::int64_t* OutputSlot::inferNamed()
{
  std::int64_t* unknown = nullptr;
  for (const std::size_t d : open_) {
    shape_[d] = nameAt(d) == kUnnamed ? -1 : extentNamed(nameAt(d));
    if (shape_[d] != -1) {
      continue;
    }
    if (unknown != nullptr) {
      raise(
          {"output \"", port_->name, "\" (", port_->describe(),
           "): only one open extent can be inferred; call allocate with them "
           "all"});
    }
    unknown = &shape_[d];
    *unknown = 1;
  }
  return unknown;
}

void OutputSlot::shapeLike(const std::int64_t* extents, std::size_t rank)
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
  for (const std::size_t d : open_) {
    shape_[d] = given[d];
  }
}

std::int64_t OutputSlot::settledExtent(char name) const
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

std::size_t OutputSlot::flatSize() const
{
  std::size_t total = 0;
  for (const Exchange* exchange : resources_->requests.exchanges()) {
    const std::size_t own =
        product(shapeFor(*exchange, *port_, {})).value_or(INT64_MAX);
    total = std::min<std::size_t>(total + own, INT64_MAX);
  }
  return total;
}

void OutputSlot::checkAgainstOthers() const
{
  const std::size_t first = port_->batchDims();
  if (port_->flat && shape_ != Shape{flatSize()}) {
    raise(
        {"output \"", port_->name, "\" is given ", shape_[0],
         " elements, but as a batch_output of \"",
         resources_->inputs[port_->source].port().name, "\" it needs ",
         flatSize()});
  }
  if (!port_->flat && !fits(shape_, first, port_->served)) {
    raise(
        {"output \"", port_->name, "\": the pipeline gave it shape ", shape_,
         ", but config.pbtxt says ", port_->served});
  }
  for (const std::size_t d : open_) {
    const char name = nameAt(d);
    if (name == kUnnamed || resources_->requests.needsOwnCalls()) {
      continue;
    }
    const Port* from = port_;
    const std::int64_t known = extentNamed(name, &from);
    const std::int64_t wanted =
        known != -1 ? known : shape_[first + port_->dimNames.find(name)];
    if (shape_[d] != wanted) {
      const std::string_view letter(&name, 1);
      raise(
          {"output \"", port_->name, "\" (", port_->describe(), ") is given ",
           letter, " = ", shape_[d], ", but \"", from->name, "\" has ", letter,
           " = ", wanted});
    }
  }
}

std::size_t OutputSlot::sizeInUnits(std::size_t unit) const
{
  const std::optional<std::size_t> size = product(shape_, unit);
  if (!size) {
    raise(
        {"output \"", port_->name, "\": the size of shape ", shape_,
         " is negative or overflows"});
  }
  return *size;
}

std::size_t OutputSlot::checkedSize() const
{
  const std::size_t size = sizeInUnits(unit_);
  checkAgainstOthers();
  if (size > resources_->maxBytes) {
    raise(
        {"output \"", port_->name, "\": shape ", shape_, " needs ", size,
         " bytes, above the limit of ", resources_->maxBytes,
         "; the parameter max_output_bytes raises it"});
  }
  return size;
}

}  // namespace triton_pipeline::detail
