#include "engine/output_slot.h"

#include <algorithm>

#include "core/failure.h"
#include "core/types.h"
#include "services/sequences.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {

[[gnu::cold]] void throwNoRequest(const std::string& output)
{
  raise(
      {"output \"", output,
       "\" belongs to no running request; use the Outputs that runPipeline "
       "is given, and request().defer() to keep them longer"});
}

void OutputSlot::attach(
    OutputBase& member, const Port& port, OutputResources& resources) noexcept
{
  member.slot_ = this;
  member_ = &member;
  port_ = &port;
  resources_ = &resources;
  place_ = resources.mover.stagingFor(port, true);
  const bool text = port.type == DataType::Bytes;
  unit_ = text ? sizeof(std::string) : port.unit;
  plain_ = !text && port.supply == Supply::None;
  prepareShape();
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

void OutputSlot::beginWriting()
{
  if (!resources_->requests.isOpen() || state_ != State::Unwritten) {
    throwUnwritable();
  }
  if (resources_->timesWrites && resources_->firstWrite == 0) {
    resources_->firstWrite = nowNs();
  }
}

[[gnu::cold]] void OutputSlot::throwUnwritable() const
{
  requireOpen();
  raise(
      {"output \"", port_->name, "\" is already ",
       state_ == State::Omitted ? "omitted" : "allocated",
       "; write each output once for each response"});
}

// True where requests are joined.
bool OutputSlot::noteAmbiguity(const char* why) noexcept
{
  const bool joined = resources_->requests.exchanges().size() > 1;
  if (joined) {
    ambiguity_ = why;
  }
  return joined;
}

void OutputSlot::omit()
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  noteAmbiguity("is omitted, which may be right for only one of the clients");
  state_ = State::Omitted;
}

Allocation OutputSlot::allocateWith(
    const std::int64_t* open, std::size_t count, bool zeroed)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  return make(shapeWith(open, count), zeroed);
}

Allocation OutputSlot::allocateHolding(std::size_t elements)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  return make(shapeHolding(elements), false);
}

Allocation OutputSlot::allocateLike(
    const std::int64_t* extents, std::size_t rank, bool zeroed)
{
  const std::lock_guard lock(resources_->requests.mutex());
  beginWriting();
  return make(shapeLike(extents, rank), zeroed);
}

Allocation OutputSlot::make(std::size_t elements, bool zeroed)
{
  const std::size_t size = checkedSize(elements);
  if (port_->onDevice || resources_->deferred) {
    device().makeCurrent();  // it may be a thread of the pipeline's own
  }
  if (!placeInResponse(size)) {
    stage(elements, size);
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
  staged_ = true;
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

void OutputSlot::sealRows()
{
  // A stream's response leaves out what was not written, and a state that was
  // forgotten must not be wiped.
  const bool hasNoRows = member_->appended_ != nullptr && *member_->appended_ &&
                         port_->supply == Supply::None &&
                         !resources_->requests.first().streaming;
  if (state_ == State::Unwritten && !hasNoRows) {
    return;
  }
  const std::size_t used =
      state_ == State::Unwritten
          ? 0
          : static_cast<std::size_t>(member_->next_ - rows_.data());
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
  make(shapeHolding(text ? strings_.size() : used / unit_), false);
  device().copy(memory_.slice(0, used), {rows_.data(), used, {}});
}

// True where the pipeline can write into the response's own buffer.
bool OutputSlot::placeInResponse(std::size_t size)
{
  Exchange& exchange = resources_->requests.first();
  if (size == 0 || !plain_ || !resources_->mayWriteInPlace ||
      exchange.requested[port_->index] == 0 ||
      !resources_->mover.writesInPlace(exchange, *port_)) {
    return false;
  }
  if (exchange.error) {
    std::rethrow_exception(exchange.error);
  }
  try {
    memory_ = exchange.addOutput(*port_, shape_, size, {place_.device, false});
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
    staged_ = true;
    return false;
  }
  inPlace_ = true;
  ++resources_->inPlace;
  return true;
}

[[gnu::noinline]] void OutputSlot::stage(std::size_t elements, std::size_t size)
{
  staged_ = true;
  if (port_->type == DataType::Bytes && size > 0) {
    strings_.resize(elements);
    memory_ = {strings_.data(), size, {}};
    return;
  }
  memory_ = staging_.reserve(size, place_);
  if (ambiguity_ != nullptr) {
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
  const std::size_t perRow = strings_.size() / resources_->requests.rows();
  forEachTaker(
      resources_->requests.exchanges(), *port_, shape_,
      [&](Exchange& exchange, const Shape& own, std::size_t row) {
        const std::string* first = strings_.data() + row * perRow;
        const std::size_t count = exchange.rows * perRow;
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
  ambiguity_ = nullptr;
  if (staged_) {
    endStaging();
  }
}

[[gnu::noinline]] void OutputSlot::endStaging() noexcept
{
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
