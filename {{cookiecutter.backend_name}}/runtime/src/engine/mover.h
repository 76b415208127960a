// Moves tensors between requests and the arrays that a pipeline sees. This one
// uses the exchanges directly; a host may bring its own.
#pragma once

#include "core/types.h"
#include "device/device.h"
#include "model/config.h"
#include "ports/exchange.h"

namespace triton_pipeline::detail {

class Mover {
 public:
  Mover(const Device& device, Pinning pinning)
      : device_(device), pinning_(pinning)
  {
  }
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;
  virtual ~Mover() = default;

  // Gives the address of an input that is whole, aligned and in place.
  virtual const void* borrow(Exchange& exchange, const Port& port) const;

  // Joins an input of each exchange in `to`. Complete after Device::wait.
  virtual void gather(
      Exchanges exchanges, const Port& port, const Memory& to,
      Buffer& bounce) const;

  // Whether the pipeline may write straight into a lone request's response.
  virtual bool writesInPlace(Exchange& exchange, const Port& port) const;

  // Gives each exchange that wants it its part of `from`. One that cannot take
  // them gets an error. Complete after Device::wait.
  virtual void scatter(
      Exchanges exchanges, const Port& port, const Shape& shape,
      const Memory& from, Buffer& bounce) const;

  // Fills an output buffer. Complete after Device::wait.
  void copyOut(const Memory& to, const Memory& from, Buffer& bounce) const;

  // Where to stage a port's tensor.
  Place stagingFor(const Port& port, bool isOutput) const noexcept;

  const Device& device() const noexcept { return device_; }

 protected:
  Pinning pinning() const noexcept { return pinning_; }

 private:
  bool bounces(const Memory& to, const Memory& from) const noexcept;
  Memory bounced(const Memory& from, Buffer& bounce) const;

  const Device& device_;
  Pinning pinning_;
};

using MoverFactory = std::function<std::unique_ptr<Mover>(const Device&)>;

// One request's part of an output whose shape in the call is `whole`.
Shape shapeFor(
    const Exchange& exchange, const Port& port, Shape whole) noexcept;

// Calls give(exchange, its shape, its first element, how many) for each
// exchange that wants an output, and keeps what that throws as the exchange's
// error.
template <typename Give>
void forEachTaker(
    Exchanges exchanges, const Port& port, const Shape& whole, Give give)
{
  std::size_t first = 0;
  for (Exchange* exchange : exchanges) {
    const Shape own = shapeFor(*exchange, port, whole);
    const std::size_t count = product(own).value_or(0);
    if (exchange->takes(port)) {
      try {
        give(*exchange, own, first, count);
      } catch (const Fatal&) {
        throw;
      } catch (...) {
        exchange->error = std::current_exception();
      }
    }
    first += count;
  }
}

}  // namespace triton_pipeline::detail
