#include "engine/admission.h"

#include <algorithm>

#include "core/failure.h"
#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

[[noreturn]] void refuseShape(const InputData& input, const Port& port)
{
  // Triton drops the batch dim from a request that has no rows.
  const bool noRows = port.wireBatchDims() > 0 &&
                      (fits(input.shape, 0, port.served) ||
                       (input.shape.rank() > 0 && input.shape[0] == 0));
  Port expected = port;
  expected.dims = port.served;
  if (port.flat) {
    expected.batched = true;
    expected.dimNames.clear();
  }
  refuse(
      {"input \"", port.name, "\": expected ", expected.describe(), ", got ",
       input.type, " ", input.shape,
       noRows ? "; the batch dim comes first and is at least 1" : ""});
}

void checkInput(InputData& input, const Port& port)
{
  if (input.type != port.type ||
      !fits(input.shape, port.wireBatchDims(), port.served) ||
      (port.wireBatchDims() > 0 && input.shape[0] == 0)) {
    refuseShape(input, port);
  }
  const std::optional<std::size_t> needed =
      product(input.shape, port.elementBytes());
  if (!needed) {
    refuse(
        {"input \"", port.name, "\": the size of shape ", input.shape,
         " is negative or overflows"});
  }
  const bool strings = port.type == DataType::Bytes;
  if (strings ? input.size < *needed : input.size != *needed) {
    refuse(
        {"input \"", port.name, "\": ", port.type, " ", input.shape, " needs ",
         strings ? "at least " : "", *needed, " bytes, got ", input.size});
  }
  input.elements = *needed / port.elementBytes();
}

// The first input that has a name settles it.
void checkNames(const Exchange& exchange, const Signature& signature)
{
  struct Settled {
    const Port* port;
    std::int64_t extent;
  } settled['z' - 'A' + 1] = {};
  for (const Port& port : signature.inputs) {
    const InputData& input = exchange.inputs[port.index];
    for (std::size_t d = 0; input.present && d < port.dimNames.size(); ++d) {
      const std::string_view name(&port.dimNames[d], 1);
      if (name[0] == kUnnamed) {
        continue;
      }
      const std::int64_t extent =
          port.flat ? static_cast<std::int64_t>(input.elements)
                    : input.shape[d + port.batchDims()];
      Settled& first = settled[name[0] - 'A'];
      if (first.port == nullptr) {
        first = {&port, extent};
      } else if (first.extent != extent) {
        refuse(
            {"input \"", port.name, "\" (", port.describe(), ") has ", name,
             " = ", extent, ", but \"", first.port->name, "\" (",
             first.port->describe(), ") has ", name, " = ", first.extent});
      }
    }
  }
}

// In any order; but the last of a repeated key counts, so there order matters.
bool sameParameters(const Parameters& first, const Parameters& second)
{
  const auto readsAlike = [&](const Parameter& each) {
    const Parameter* a = findIn(first, each.key());
    const Parameter* b = findIn(second, each.key());
    return a != nullptr && b != nullptr && *a == *b;
  };
  return std::is_permutation(
             first.begin(), first.end(), second.begin(), second.end()) &&
         std::all_of(first.begin(), first.end(), readsAlike);
}

}  // namespace

void checkInputs(Exchange& exchange, const Signature& signature)
{
  const Port* rowsFrom = nullptr;
  bool named = false;
  exchange.rows = 1;
  for (const Port& port : signature.inputs) {
    InputData& input = exchange.inputs[port.index];
    if (!input.present) {
      if (!port.optional && port.forClients) {
        refuse({"input \"", port.name, "\" is required, but was not sent"});
      }
      continue;
    }
    checkInput(input, port);
    named = named || !port.dimNames.empty();
    if (port.wireBatchDims() > 0) {
      const auto rows = static_cast<std::size_t>(input.shape[0]);
      if (rowsFrom != nullptr && rows != exchange.rows) {
        refuse(
            {"input \"", port.name, "\" has a batch of ", rows, ", but \"",
             rowsFrom->name, "\" has ", exchange.rows});
      }
      rowsFrom = &port;
      exchange.rows = rows;
    }
  }
  if (named) {
    checkNames(exchange, signature);
  }
}

bool canJoin(
    Exchange& first, Exchange& second, const Signature& signature) noexcept
{
  bool hasRows = false;
  for (std::size_t i = 0; i < first.inputs.size(); ++i) {
    const InputData& a = first.inputs[i];
    const InputData& b = second.inputs[i];
    if (a.present != b.present ||
        (a.present && !signature.inputs[i].flat &&
         !std::equal(
             a.shape.begin() + 1, a.shape.end(), b.shape.begin() + 1))) {
      return false;
    }
    hasRows = hasRows || a.present;
  }
  bool same = false;
  attempt([&] {
    same = hasRows && sameParameters(first.parameters(), second.parameters());
  });
  return same;
}

}  // namespace triton_pipeline::detail
