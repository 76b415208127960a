// How an output gets its shape, and what that is checked against.
#include "core/text.h"
#include "core/types.h"
#include "engine/output_slot.h"

namespace triton_pipeline::detail {

void OutputSlot::shapeAsDeclared()
{
  shape_.assign(nullptr, 0);
  if (port_->batched) {
    shape_.append(static_cast<std::int64_t>(resources_->requests.rows()));
  }
  const std::string& names = port_->dimNames;
  for (std::size_t d = 0; d < port_->dims.rank(); ++d) {
    const bool named = !names.empty() && names[d] != kUnnamed;
    shape_.append(named ? extentNamed(names[d]) : port_->dims[d]);
  }
}

void OutputSlot::shapeWith(const std::int64_t* open, std::size_t count)
{
  shapeAsDeclared();
  const Shape& dims = port_->dims;
  const std::string& names = port_->dimNames;
  const bool allGiven =
      names.empty() ||
      count == static_cast<std::size_t>(std::count(dims.begin(), dims.end(), -1));
  for (std::size_t d = 0; d < dims.rank(); ++d) {
    std::int64_t& extent = shape_[d + (port_->batched ? 1 : 0)];
    if (dims[d] == -1 && (allGiven || names[d] == kUnnamed)) {
      extent = *open++;
    } else if (extent == -1) {
      raise(
          {"output \"", port_->name, "\" (", port_->describe(),
           "): no input or earlier output has settled ", names.substr(d, 1),
           "; give allocate every open extent"});
    }
  }
}

void OutputSlot::shapeHolding(std::size_t elements)
{
  shapeAsDeclared();
  std::int64_t* open = nullptr;
  std::size_t step = 1;
  for (std::size_t d = 0; d < shape_.rank(); ++d) {
    if (shape_[d] != -1) {
      if (__builtin_mul_overflow(step, shape_[d], &step)) {
        step = SIZE_MAX;
      }
    } else if (std::exchange(open, &shape_[d]) != nullptr) {
      raise(
          {"output \"", port_->name, "\" (", port_->describe(),
           "): only one open extent can be inferred; call allocate with them "
           "all"});
    }
  }
  // A joined call runs to its end, with room for them all, and is dropped.
  const bool dropped =
      open != nullptr &&
      noteAmbiguity(
          "is assigned from a flat range, which does not say whose "
          "each element is; call allocate with its extents, or assign a "
          "tp::View of its rank");
  const bool infers = open != nullptr && step != 0;
  const bool fills = infers ? elements % step == 0 : elements == step;
  if (!fills && !(dropped && infers)) {
    raise(
        {"output \"", port_->name, "\": ", elements,
         " elements do not fill shape ", shape_});
  }
  if (open != nullptr) {
    *open = infers ? static_cast<std::int64_t>(elements / step + (fills ? 0 : 1))
                   : 0;
  }
}

void OutputSlot::shapeLike(const std::int64_t* extents, std::size_t rank)
{
  const bool batched = port_->batched;
  shape_.assign(extents, rank);
  if (!fits(shape_, batched ? 1 : 0, port_->dims) ||
      (batched &&
       static_cast<std::size_t>(shape_[0]) != resources_->requests.rows())) {
    const Shape given = shape_;
    shapeAsDeclared();
    raise(
        {"output \"", port_->name, "\": an array of shape ", given,
         " does not fit shape ", shape_});
  }
}

// -1 where no input that was sent, and no output that is written, has it.
std::int64_t OutputSlot::extentNamed(char name, const Port** from) const
{
  std::int64_t found = -1;
  const auto look = [&](const Port& port, const Shape& shape) {
    const std::size_t d = port.dimNames.find(name);
    if (found == -1 && d != std::string::npos && shape.rank() > 0) {
      found = shape[d + (port.batched ? 1 : 0)];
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

void OutputSlot::checkNames() const
{
  const std::string& names = port_->dimNames;
  const std::int64_t* extents = shape_.begin() + (port_->batched ? 1 : 0);
  for (std::size_t d = 0; d < names.size(); ++d) {
    if (names[d] == kUnnamed) {
      continue;
    }
    const Port* from = port_;
    const std::int64_t known = extentNamed(names[d], &from);
    const std::int64_t wanted =
        known != -1 ? known : extents[names.find(names[d])];
    if (extents[d] != wanted) {
      const std::string_view name(&names[d], 1);
      raise(
          {"output \"", port_->name, "\" (", port_->describe(), ") is given ",
           name, " = ", extents[d], ", but \"", from->name, "\" has ", name,
           " = ", wanted});
    }
  }
}

std::size_t OutputSlot::checkedSize() const
{
  if (!fits(shape_, port_->batched ? 1 : 0, port_->served)) {
    raise(
        {"output \"", port_->name, "\": the pipeline gave it shape ", shape_,
         ", but config.pbtxt says ", port_->served});
  }
  const std::optional<std::size_t> size = product(
      shape_, port_->type == DataType::Bytes ? sizeof(std::string)
                                            : sizeOf(port_->type));
  if (!size) {
    raise(
        {"output \"", port_->name, "\": the size of shape ", shape_,
         " is negative or overflows"});
  }
  const std::size_t limit = resources_->maxBytes;
  if (*size > limit) {
    raise(
        {"output \"", port_->name, "\": shape ", shape_, " needs ", *size,
         " bytes, above the limit of ", limit,
         "; the parameter max_output_bytes raises it"});
  }
  return *size;
}

}  // namespace triton_pipeline::detail
