#include "engine/output_slot.h"

#include <algorithm>

#include "core/failure.h"
#include "core/types.h"
#include "services/sequences.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {

void throwNoRequest(const std::string& output)
{
  raise(
      {"output \"", output,
       "\" belongs to no running request; use the Outputs that runPipeline "
       "is given, and request().defer() to keep them longer"});
}

void OutputSlot::attach(
    OutputBase& member, const Port& port, OutputResources& resources)
{
  member.slot_ = this;
  member_ = &member;
  port_ = &port;
  resources_ = &resources;
  place_ = resources.mover.stagingFor(port, true);
  unit_ =
      port.type == DataType::Bytes ? sizeof(std::string) : sizeOf(port.type);
  shape_ = port.flat ? port.dims : port.wireDims();
  for (std::size_t d = 0; d < port.dims.rank(); ++d) {
    if (port.dims[d] == -1) {
      open_.push_back(d + port.batchDims());
    }
  }
}

void OutputSlot::requireOpen() const
{
  if (!resources_->requests.isOpen()) {
    throwNoRequest(port_->name);
  }
}

bool OutputSlot::requested() const
{
  const std::lock_guard lock(resources_->requests.mutex());
  requireOpen();
  const Exchanges exchanges = resources_->requests.exchanges();
  return port_->supply == Supply::State ||
         std::any_of(
             exchanges.begin(), exchanges.end(), [this](Exchange* each) {
               return each->requested[port_->index] != 0;
             });
}

std::size_t OutputSlot::expectedSize() const
{
  const std::lock_guard lock(resources_->requests.mutex());
  requireOpen();
  if (!port_->flat) {
    raise(
        {"output \"", port_->name,
         "\" has no expected size, since it is no batch_output"});
  }
  return flatSize();
}

void OutputSlot::beginWriting()
{
  requireOpen();
  if (state_ != State::Unwritten) {
    raise(
        {"output \"", port_->name, "\" is already ",
         state_ == State::Omitted ? "omitted" : "allocated",
         "; write each output once for each response"});
  }
  if (port_->batched) {
    shape_[0] = static_cast<std::int64_t>(resources_->requests.rows());
  }
  if (resources_->requests.first().streaming && resources_->firstWrite == 0) {
    resources_->firstWrite = nowNs();
  }
}

void OutputSlot::omit()
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  resources_->requests.requireOwnCall(
      {"output \"", port_->name,
       "\" is omitted, which may be right for only one of the clients"});
  state_ = State::Omitted;
}

Allocation OutputSlot::allocateWith(
    const std::int64_t* open, std::size_t count, bool zeroed)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  shapeWith(open, count);
  return make(zeroed);
}

Allocation OutputSlot::allocateHolding(std::size_t elements)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  shapeHolding(elements);
  return make(false);
}

Allocation OutputSlot::allocateLike(
    const std::int64_t* extents, std::size_t rank, bool zeroed)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  shapeLike(extents, rank);
  return make(zeroed);
}

Allocation OutputSlot::make(bool zeroed)
{
  const std::size_t size = checkedSize();
  if (port_->onDevice || resources_->deferred) {
    device().makeCurrent();  // it may be a thread of the pipeline's own
  }
  if (!placeInResponse(size)) {
    stage(size);
  }
  if (zeroed && port_->type != DataType::Bytes) {
    device().zero(memory_);
  }
  state_ = State::Written;
  return {memory_.data, shape_.begin(), memory_.place.device};
}

void OutputSlot::beginAppending()
{
  if (state_ == State::Appending) {
    requireOpen();
    return;
  }
  beginWriting();
  state_ = State::Appending;
  member_->next_ = member_->end_ = rows_.data();
}

void OutputSlot::makeRoom(std::size_t bytes)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginAppending();
  const auto used = static_cast<std::size_t>(member_->next_ - rows_.data());
  const std::size_t limit = resources_->maxBytes;
  if (used + bytes > limit) {
    raise(
        {"output \"", port_->name, "\": its rows need more than ", limit,
         " bytes; the parameter max_output_bytes raises the limit"});
  }
  if (used + bytes > rows_.size()) {
    rows_.resize(std::min(2 * (used + bytes), limit));
  }
  member_->next_ = rows_.data() + used;
  member_->end_ = rows_.data() + rows_.size();
}

void OutputSlot::appendText(std::string_view text)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginAppending();
  strings_.emplace_back(text);
  if (strings_.size() > resources_->maxBytes / sizeof(std::string)) {
    raise(
        {"output \"", port_->name,
         "\" has more strings than max_output_bytes allows"});
  }
}

void OutputSlot::seal()
{
  if (state_ != State::Appending) {
    return;
  }
  const auto used = static_cast<std::size_t>(member_->next_ - rows_.data());
  const Exchanges all = resources_->requests.exchanges();
  const auto wants = [this](const Exchange* each) {
    return each->takes(*port_);
  };
  if (port_->supply == Supply::None &&
      std::none_of(all.begin(), all.end(), wants)) {
    return;
  }
  member_->end_ = member_->next_;
  const bool text = port_->type == DataType::Bytes;
  shapeHolding(text ? strings_.size() : used / unit_);
  make(false);
  device().copy(memory_.slice(0, used), {rows_.data(), used, {}});
}

// True where the pipeline can write into the response's own buffer.
bool OutputSlot::placeInResponse(std::size_t size)
{
  Exchange& exchange = resources_->requests.first();
  if (size == 0 || port_->type == DataType::Bytes ||
      port_->supply != Supply::None || !resources_->mayWriteInPlace ||
      exchange.requested[port_->index] == 0 ||
      !resources_->mover.writesInPlace(exchange, *port_)) {
    return false;
  }
  if (exchange.error) {
    std::rethrow_exception(exchange.error);
  }
  try {
    memory_ = exchange.addOutput(
        *port_, shapeFor(exchange, *port_, shape_), size,
        {place_.device, false});
  } catch (...) {
    exchange.error = std::current_exception();
    throw;
  }
  bool usable = memory_.usableOn(place_.device);
  // A client may name one piece of shared memory as both input and output.
  for (const InputSlot& input : resources_->inputs) {
    usable = usable && !input.memory().overlaps(memory_);
  }
  if (!usable) {
    inResponse_ = memory_;
  }
  inPlace_ = usable;
  return usable;
}

void OutputSlot::stage(std::size_t size)
{
  if (port_->type == DataType::Bytes && size > 0) {
    strings_.resize(size / unit_);
    memory_ = {strings_.data(), size, {}};
    return;
  }
  memory_ = staging_.reserve(size, place_);
  if (resources_->requests.needsOwnCalls()) {
    device().zero(memory_);
  }
}

void OutputSlot::deliver()
{
  const Mover& mover = resources_->mover;
  if (inPlace_ || !port_->forClients) {
    return;
  }
  if (port_->type == DataType::Bytes) {
    deliverStrings();
  } else if (inResponse_.data == nullptr) {
    mover.scatter(
        resources_->requests.exchanges(), *port_, shape_, memory_, bounce_);
  } else {
    mover.copyOut(inResponse_, memory_, bounce_);
  }
}

void OutputSlot::deliverStrings()
{
  forEachTaker(
      resources_->requests.exchanges(), *port_, shape_,
      [&](Exchange& exchange, const Shape& own, std::size_t skipped,
          std::size_t count) {
        const std::string* first = strings_.data() + skipped;
        const std::size_t size = packedSize(first, count);
        if (size > resources_->maxBytes) {
          raise(
              {"output \"", port_->name, "\": its strings need ", size,
               " bytes; the parameter max_output_bytes raises the limit"});
        }
        const Memory to = exchange.addOutput(*port_, own, size, {});
        const Memory packed =
            to.place.onGpu() ? staging_.reserve(size, {}) : to;
        packStrings(first, count, packed.bytes());
        if (to.place.onGpu()) {
          device().copy(to, packed);
          device().wait();
        }
      });
}

void OutputSlot::carry()
{
  SequenceState& state = *resources_->requests.first().sequence.state;
  const bool text = port_->type == DataType::Bytes;
  std::shared_ptr<const Block> block = state.roomFor(
      port_->state,
      text ? packedSize(strings_.data(), strings_.size()) : memory_.size,
      {memory_.place.device, false});
  if (text) {
    packStrings(strings_.data(), strings_.size(), block->memory().bytes());
  } else {
    device().copy(block->memory(), memory_);
    device().wait();
  }
  state.carry(port_->state, {shape_, std::move(block)});
}

void OutputSlot::clear() noexcept
{
  state_ = State::Unwritten;
  inPlace_ = false;
  member_->next_ = member_->end_ = nullptr;
  if (rows_.size() > Buffer::kMostKept) {
    rows_ = std::vector<char>();
  }
  inResponse_ = {};
  strings_.clear();
  if (strings_.capacity() * sizeof(std::string) > Buffer::kMostKept) {
    strings_ = std::vector<std::string>();
  }
  staging_.endCall();
  bounce_.endCall();
}

void OutputSlot::trim() noexcept
{
  strings_ = decltype(strings_)();
  rows_ = decltype(rows_)();
  staging_.trim();
  bounce_.trim();
}

}  // namespace triton_pipeline::detail
