#include "engine/input_slot.h"

#include <algorithm>

#include "core/types.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

// The strings of a BYTES tensor have no alignment to keep.
bool isReadable(const Memory& memory, const Port& port, int device)
{
  return port.type == DataType::Bytes ? memory.place.device == device
                                      : memory.usableOn(device);
}

}  // namespace

void InputBase::throwAbsent() const
{
  refuse({"optional input \"", name(), "\" is needed here, but was not sent"});
}

void InputSlot::attach(InputBase& member, const Port& port) noexcept
{
  member_ = &member;
  port_ = &port;
}

bool InputSlot::start(
    Exchanges exchanges, std::size_t rows, const Mover& mover, bool mayBorrow)
{
  const InputData& first = exchanges.front().inputs[port_->index];
  if (!first.present) {
    return false;
  }
  Shape& shape = member_->shape_;
  shape.assign(
      first.shape.begin(),
      first.shape.rank() - (port_->paddedScalar() ? 1 : 0));
  if (port_->batched) {
    shape[0] = static_cast<std::int64_t>(rows);
  }
  member_->size_ = product(shape).value_or(0);

  const Place place = mover.stagingFor(*port_, false);
  member_->device_ = place.device;
  borrowed_ = mayBorrow && exchanges.size() == 1 && first.pieces.size() == 1 &&
              first.size > 0 &&
              isReadable(first.pieces[0], *port_, place.device);
  if (borrowed_) {
    memory_ = first.pieces[0];
    member_->data_ = mover.borrow(exchanges.front(), *port_);
    return false;
  }
  std::size_t size = 0;
  for (const Exchange* exchange : exchanges) {
    size += exchange->inputs[port_->index].size;
  }
  memory_ = staging_.reserve(size, place);
  member_->data_ = memory_.data;
  if (size > 0) {
    mover.gather(exchanges, *port_, memory_, bounce_);
  }
  return size > 0;
}

void InputSlot::finish(Exchanges exchanges)
{
  if (memory_.size == 0 || memory_.place.onGpu()) {
    return;
  }
  if (port_->type == DataType::Bytes) {
    readStrings(exchanges);
  } else if (port_->type == DataType::Bool) {
    normalizeBools();
  }
}

// Request by request, so that a false length cannot reach a neighbour's data.
void InputSlot::readStrings(Exchanges exchanges)
{
  strings_.reserve(member_->size_);
  const char* next = memory_.bytes();
  for (const Exchange* exchange : exchanges) {
    const InputData& input = exchange->inputs[port_->index];
    splitStrings(
        {next, input.size}, product(input.shape).value_or(0), port_->name,
        strings_);
    next += input.size;
  }
  if (!strings_.empty()) {
    member_->data_ = strings_.data();
  }
}

// A bool that holds anything but 0 or 1 is undefined behaviour.
void InputSlot::normalizeBools()
{
  const auto* first = static_cast<const std::uint8_t*>(memory_.data);
  const std::uint8_t* last = first + memory_.size;
  unsigned seen = 0;
  std::for_each(first, last, [&seen](std::uint8_t byte) { seen |= byte; });
  if (seen > 1) {
    if (borrowed_) {
      memory_ = staging_.reserve(memory_.size, {});
    }
    std::transform(first, last, memory_.bytes(), [](std::uint8_t byte) {
      return static_cast<char>(byte != 0);
    });
    member_->data_ = memory_.data;
  }
}

void InputSlot::clear() noexcept
{
  member_->data_ = nullptr;
  member_->size_ = 0;
  member_->shape_ = {};
  memory_ = {};
  strings_.clear();
  if (strings_.capacity() * sizeof(std::string_view) > Buffer::kMostKept) {
    strings_ = std::vector<std::string_view>();
  }
  staging_.endCall();
  bounce_.endCall();
}

void InputSlot::trim() noexcept
{
  strings_ = decltype(strings_)();
  staging_.trim();
  bounce_.trim();
}

}  // namespace triton_pipeline::detail
