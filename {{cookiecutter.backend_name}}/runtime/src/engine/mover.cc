#include "engine/mover.h"

namespace triton_pipeline::detail {
namespace {

constexpr Place kPinned{kHost, true};

bool allPageable(Exchanges exchanges, const Port& port)
{
  for (const Exchange* exchange : exchanges) {
    for (const Memory& piece : exchange->inputs[port.index].pieces) {
      if (!piece.place.pageable()) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

Shape shapeFor(const Exchange& exchange, const Port& port, Shape whole) noexcept
{
  if (port.flat) {
    whole = port.wireDims();
    for (std::size_t d = 1; d < whole.rank(); ++d) {
      whole[d] =
          whole[d] == -1 ? exchange.inputs[port.source].shape[d] : whole[d];
    }
  }
  if (port.wireBatchDims() > 0) {
    whole[0] = static_cast<std::int64_t>(exchange.rows);
  }
  return whole;
}

const void* Mover::borrow(Exchange& exchange, const Port& port) const
{
  return exchange.inputs[port.index].pieces[0].data;
}

void Mover::gather(
    Exchanges exchanges, const Port& port, const Memory& to,
    Buffer& bounce) const
{
  const bool viaPinned =
      to.place.onGpu() && pinning_.inputs && allPageable(exchanges, port);
  const Memory joined = viaPinned ? bounce.reserve(to.size, kPinned) : to;
  std::size_t offset = 0;
  for (const Exchange* exchange : exchanges) {
    for (const Memory& piece : exchange->inputs[port.index].pieces) {
      device_.copy(joined.slice(offset, piece.size), piece);
      offset += piece.size;
    }
  }
  if (viaPinned) {
    device_.copy(to, joined);
  }
}

bool Mover::writesInPlace(Exchange& /*exchange*/, const Port& /*port*/) const
{
  return true;
}

void Mover::scatter(
    Exchanges exchanges, const Port& port, const Shape& shape,
    const Memory& from, Buffer& bounce) const
{
  const std::size_t unit = sizeOf(port.type);
  Memory onHost;  // all the rows, fetched when the first taker needs them there
  forEachTaker(
      exchanges, port, shape,
      [&](Exchange& exchange, const Shape& own, std::size_t first,
          std::size_t count) {
        const std::size_t size = count * unit;
        const Memory to = exchange.addOutput(port, own, size, from.place);
        const bool viaPinned = bounces(to, from);
        if (viaPinned && onHost.data == nullptr) {
          onHost = bounced(from, bounce);
        }
        device_.copy(to, (viaPinned ? onHost : from).slice(first * unit, size));
      });
}

void Mover::copyOut(const Memory& to, const Memory& from, Buffer& bounce) const
{
  device_.copy(to, bounces(to, from) ? bounced(from, bounce) : from);
}

Place Mover::stagingFor(const Port& port, bool isOutput) const noexcept
{
  if (port.onDevice) {
    return {device_.id(), false};
  }
  const bool pin = isOutput ? pinning_.outputs : pinning_.inputs;
  return {kHost, pin && device_.isGpu() && port.type != DataType::Bytes};
}

bool Mover::bounces(const Memory& to, const Memory& from) const noexcept
{
  return pinning_.outputs && from.place.onGpu() && to.place.pageable();
}

Memory Mover::bounced(const Memory& from, Buffer& bounce) const
{
  const Memory pinned = bounce.reserve(from.size, kPinned);
  device_.copy(pinned, from);
  device_.wait();
  return pinned;
}

}  // namespace triton_pipeline::detail
