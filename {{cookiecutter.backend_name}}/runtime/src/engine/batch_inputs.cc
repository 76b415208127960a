#include "engine/batch_inputs.h"

#include <algorithm>

namespace triton_pipeline::detail {
namespace {

constexpr std::size_t kElementBytes = 4;  // of INT32 and of FP32

void appendNumber(
    const Port& port, std::size_t number, std::vector<char>& bytes)
{
  const bool isReal = port.type == DataType::Float32;
  if (number > (isReal ? std::size_t{1} << 24U : INT32_MAX)) {
    refuse(
        {"batch_input \"", port.name, "\" is ", port.type,
         ", which cannot hold ", number, " exactly"});
  }
  const auto whole = static_cast<std::int32_t>(number);
  const auto real = static_cast<float>(number);
  const auto* first = isReal ? reinterpret_cast<const char*>(&real)
                             : reinterpret_cast<const char*>(&whole);
  bytes.insert(bytes.end(), first, first + kElementBytes);
}

}  // namespace

Shape makeBatchInput(
    const Port& port, Exchanges exchanges, std::vector<char>& bytes)
{
  bytes.clear();
  if (port.supply == Supply::Offsets) {
    appendNumber(port, 0, bytes);
  }
  std::size_t total = 0;
  std::size_t rows = 0;
  for (const Exchange* exchange : exchanges) {
    const InputData& source = exchange->inputs[port.source];
    total += source.elements;
    rows += exchange->rows;
    if (port.supply == Supply::Counts) {
      appendNumber(port, source.elements, bytes);
    } else if (port.supply == Supply::Ends || port.supply == Supply::Offsets) {
      appendNumber(port, total, bytes);
    } else if (port.supply == Supply::LongestAsShape) {
      bytes.resize(std::max(bytes.size(), source.elements * kElementBytes));
    } else {
      for (std::size_t row = 0; row < exchange->rows; ++row) {
        for (std::size_t d = 1; d < source.shape.rank(); ++d) {
          appendNumber(port, static_cast<std::size_t>(source.shape[d]), bytes);
        }
      }
    }
  }
  const std::size_t rank =
      (*exchanges.begin())->inputs[port.source].shape.rank();
  return port.batched ? Shape{rows, rank - 1}
                      : Shape{bytes.size() / kElementBytes};
}

}  // namespace triton_pipeline::detail
