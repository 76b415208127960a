#include "engine/output_slot.h"

#include <algorithm>

#include "core/failure.h"
#include "core/types.h"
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
    OutputBase& member, const Port& port,
    const OutputResources& resources) noexcept
{
  member.slot_ = this;
  port_ = &port;
  resources_ = &resources;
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
  return std::any_of(
      exchanges.begin(), exchanges.end(),
      [this](Exchange* each) { return each->requested[port_->index] != 0; });
}

std::size_t OutputSlot::rows() const
{
  requireOpen();
  return resources_->requests.rows();
}

bool OutputSlot::noteInferring() noexcept
{
  const std::lock_guard lock(resources_->requests.mutex());
  ambiguous_ = resources_->requests.isOpen() &&
               resources_->requests.exchanges().size() > 1;
  return ambiguous_;
}

Memory OutputSlot::allocate(const Shape& shape, bool zeroed)
{
  const std::lock_guard lock(resources_->requests.mutex());
  requireOpen();
  if (port_->onDevice || resources_->deferred) {
    device().makeCurrent();  // it may be a thread of the pipeline's own
  }
  if (written_) {
    raise(
        {"output \"", port_->name,
         "\" is already allocated; write each output once for each response"});
  }
  shape_ = shape;
  if (port_->paddedScalar()) {
    shape_.append(1);
  }
  const std::size_t size = checkedSize(shape_);
  if (port_->type == DataType::Bytes && size > 0) {
    strings_.resize(size / sizeof(std::string));
    memory_ = {strings_.data(), size, {}};
  } else {
    memory_ = place(size);
    if (zeroed || ambiguous_) {
      device().zero(memory_);
    }
  }
  written_ = true;
  return memory_;
}

std::size_t OutputSlot::checkedSize(const Shape& shape) const
{
  if (!fits(shape, port_->batched ? 1 : 0, port_->served)) {
    raise(
        {"output \"", port_->name, "\": the pipeline gave it shape ", shape,
         ", but config.pbtxt says ", port_->served});
  }
  const std::optional<std::size_t> size = product(
      shape, port_->type == DataType::Bytes ? sizeof(std::string)
                                            : sizeOf(port_->type));
  if (!size) {
    raise(
        {"output \"", port_->name, "\": the size of shape ", shape,
         " is negative or overflows"});
  }
  const std::size_t limit = resources_->maxBytes;
  if (*size > limit) {
    raise(
        {"output \"", port_->name, "\": shape ", shape, " needs ", *size,
         " bytes, above the limit of ", limit,
         "; the parameter max_output_bytes raises it"});
  }
  return *size;
}

// The response's own buffer if that will do, and staging otherwise.
Memory OutputSlot::place(std::size_t size)
{
  const Mover& mover = resources_->mover;
  const Place wanted = mover.stagingFor(*port_, true);
  Exchange& exchange = resources_->requests.first();
  if (size > 0 && resources_->mayWriteInPlace &&
      exchange.requested[port_->index] != 0 &&
      mover.writesInPlace(exchange, *port_)) {
    if (!exchange.error) {
      exchange.error = attempt([&] {
        inResponse_ =
            exchange.addOutput(*port_, shape_, size, {wanted.device, false});
      });
    }
    if (exchange.error) {
      std::rethrow_exception(exchange.error);
    }
    // A client may name one piece of shared memory as both input and output.
    if (inResponse_ && inResponse_->usableOn(wanted.device) &&
        std::none_of(
            resources_->inputs.begin(), resources_->inputs.end(),
            [this](const InputSlot& input) {
              return input.memory().overlaps(*inResponse_);
            })) {
      return *inResponse_;
    }
  }
  return staging_.reserve(size, wanted);
}

void OutputSlot::deliver()
{
  const Mover& mover = resources_->mover;
  if (port_->type == DataType::Bytes) {
    deliverStrings();
  } else if (!inResponse_) {
    mover.scatter(
        resources_->requests.exchanges(), *port_, shape_, memory_, bounce_);
  } else if (inResponse_->data != memory_.data) {
    mover.copyOut(*inResponse_, memory_, bounce_);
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

void OutputSlot::clear() noexcept
{
  written_ = false;
  ambiguous_ = false;
  inResponse_.reset();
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
  staging_.trim();
  bounce_.trim();
}

}  // namespace triton_pipeline::detail
