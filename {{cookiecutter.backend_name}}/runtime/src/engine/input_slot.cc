#include "engine/input_slot.h"

#include <algorithm>

#include "engine/batch_inputs.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

// The strings of a BYTES tensor have no alignment to keep.
bool isReadable(const Memory& memory, const Port& port, int device)
{
  return memory.usableOn(device) ||
         (port.type == DataType::Bytes && memory.place.device == device);
}

}  // namespace

void InputBase::throwAbsent() const
{
  refuse({"optional input \"", name(), "\" is needed here, but was not sent"});
}

void InputSlot::attach(
    InputBase& member, const Port& port, const Mover& mover) noexcept
{
  member_ = &member;
  port_ = &port;
  mover_ = &mover;
  place_ = mover.stagingFor(port, false);
  member.device_ = place_.device;
}

void InputSlot::start(Exchanges exchanges, bool mayBorrow)
{
  if (port_->isBatchInput()) {
    supply(exchanges);
    return;
  }
  const InputData& first = exchanges.front().inputs[port_->index];
  if (!first.present) {
    return;
  }
  member_->shape_.assign(
      first.shape.begin(), port_->dims.rank() + port_->batchDims());
  member_->size_ = first.elements;
  borrowed_ = mayBorrow && exchanges.size() == 1 && first.size > 0 &&
              first.pieces.size() == 1 &&
              isReadable(first.pieces[0], *port_, place_.device);
  if (borrowed_) {
    memory_ = first.pieces[0];
    member_->data_ = mover_->borrow(exchanges.front(), *port_);
  } else {
    gather(exchanges);
  }
  if (port_->flat) {
    member_->shape_[0] = static_cast<std::int64_t>(member_->size_);
  }
}

void InputSlot::supply(Exchanges exchanges)
{
  member_->shape_ = makeBatchInput(*port_, exchanges, batchInput_);
  member_->size_ = batchInput_.size() / port_->elementBytes();
  borrowed_ = false;
  memory_ = staging_.reserve(batchInput_.size(), place_);
  member_->data_ = memory_.data;
  mover_->device().copy(memory_, {batchInput_.data(), batchInput_.size(), {}});
}

void InputSlot::gather(Exchanges exchanges)
{
  std::size_t size = 0;
  std::size_t rows = 0;
  member_->size_ = 0;
  for (const Exchange* exchange : exchanges) {
    size += exchange->inputs[port_->index].size;
    member_->size_ += exchange->inputs[port_->index].elements;
    rows += exchange->rows;
  }
  if (port_->batched) {
    member_->shape_[0] = static_cast<std::int64_t>(rows);
  }
  memory_ = staging_.reserve(size, place_);
  member_->data_ = memory_.data;
  if (size > 0) {
    mover_->gather(exchanges, *port_, memory_, bounce_);
  }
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
    splitStrings({next, input.size}, input.elements, port_->name, strings_);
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
  memory_.size = 0;
  if (batchInput_.capacity() > Buffer::kMostKept) {
    batchInput_ = std::vector<char>();
  }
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
  batchInput_ = decltype(batchInput_)();
  staging_.trim();
  bounce_.trim();
}

}  // namespace triton_pipeline::detail
