#include "services/supply.h"

#include <cstring>

#include "services/sequences.h"
#include "tensor/strings.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

std::shared_ptr<const Block> idAs(const Port& port, const SequenceId& id)
{
  const std::string text = id.str();
  if (port.type == DataType::Bytes) {
    auto block = std::make_shared<const Block>(packedSize(&text, 1), Place());
    packStrings(&text, 1, block->memory().bytes());
    return block;
  }
  // Triton refuses an id of the other kind, so a string is our own: a
  // warm-up's.
  const std::uint64_t number = id.number();
  auto block = std::make_shared<const Block>(sizeOf(port.type), Place());
  std::memcpy(block->memory().data, &number, block->memory().size);
  return block;
}

}  // namespace

void supplyInputs(Exchange& exchange, const Signature& signature)
{
  SequenceStep& step = exchange.sequence;
  for (const Port& port : signature.inputs) {
    if (port.supply == Supply::None || port.isBatchInput()) {
      continue;
    }
    if (!step.state) {
      refuse(
          {"input \"", port.name,
           "\" comes from the request's sequence, and it is in none; in a "
           "test, set CallOptions::sequenceId"});
    }
    InputData& input = exchange.inputs[port.index];
    input.present = input.supplied = true;
    input.type = port.type;
    input.shape = port.batched ? Shape{1} : Shape();
    SequenceState::Carried value;
    if (port.supply == Supply::State) {
      value = step.state->carried(port.state);
    } else if (port.supply == Supply::Id) {
      value = {input.shape, idAs(port, step.id)};
      value.shape.append(1);
    }
    if (value.block) {
      input.shape = value.shape;
      input.setWhole(step.lent.emplace_back(value.block)->memory());
      continue;
    }
    const bool isSet = port.supply == Supply::Ready ||
                       (port.supply == Supply::Start && step.start) ||
                       (port.supply == Supply::End && step.end);
    const Tensor& fixed = port.supplied[isSet ? 1 : 0];
    for (const std::int64_t extent : fixed.shape()) {
      input.shape.append(extent);
    }
    input.setWhole(memoryOf(fixed));
  }
}

}  // namespace triton_pipeline::detail
