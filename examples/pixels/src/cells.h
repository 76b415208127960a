// What the CPU and the CUDA version share: the order of cells, who touches
// whom, and how cells add up to a centroid.
#pragma once

#include <triton_pipeline/errors.h>
#include <triton_pipeline/view.h>

#include <limits>
#include <string>

namespace tp = triton_pipeline;

struct Cell {
  std::int32_t module;
  std::int32_t row;
  std::int32_t column;

  TP_HOST_DEVICE bool operator<(const Cell& other) const
  {
    if (module != other.module) {
      return module < other.module;
    }
    return row != other.row ? row < other.row : column < other.column;
  }
};

struct Centroid {
  float row;
  float column;
};

// Sorted by module, row and column, as a readout has them.
using Cells = tp::View<const Cell, 1>;
using Charges = tp::View<const std::uint16_t, 1>;

// Weighted by charge. Integers add up alike in any order, so a GPU's answer
// does not depend on how its threads were scheduled.
struct Sums {
  unsigned long long charge;
  unsigned long long row;
  unsigned long long column;
};

TP_HOST_DEVICE inline Sums weigh(Cell cell, unsigned long long charge)
{
  return {charge, charge * cell.row, charge * cell.column};
}

TP_HOST_DEVICE inline Centroid centroidOf(const Sums& sums)
{
  const auto charge = static_cast<double>(sums.charge);
  return {
      static_cast<float>(static_cast<double>(sums.row) / charge),
      static_cast<float>(static_cast<double>(sums.column) / charge)};
}

// Calls `visit` for each earlier cell that touches cell `i`, by side or corner.
// `above` is the first cell that is not before cornerAbove(cell i).
template <typename Visit>
TP_HOST_DEVICE void forEarlierNeighbours(
    Cells cells, int i, int above, Visit visit)
{
  const Cell cell = cells[i];
  const Cell beyond{cell.module, cell.row - 1, cell.column + 2};
  for (int j = above; j < i && cells[j] < beyond; ++j) {
    visit(j);
  }
  const Cell left{cell.module, cell.row, cell.column - 1};
  if (i > 0 && !(cells[i - 1] < left)) {
    visit(i - 1);
  }
}

TP_HOST_DEVICE inline Cell cornerAbove(Cell cell)
{
  return {cell.module, cell.row - 1, cell.column - 1};
}

TP_HOST_DEVICE inline bool isValid(Cells cells, Charges charges, int i)
{
  constexpr std::int32_t kSide = 65536;  // keeps the sums within 64 bits
  const Cell cell = cells[i];
  return cell.row >= 0 && cell.row < kSide && cell.column >= 0 &&
         cell.column < kSide && charges(i) > 0 &&
         (i == 0 || cells[i - 1] < cell);
}

[[noreturn]] inline void refuseCell(int i)
{
  throw tp::InvalidArgument(
      "cell " + std::to_string(i) +
      ": expected cells sorted by module, row and column, with none twice, "
      "rows and columns from 0 to 65535, and ADC above 0");
}

inline int countCells(Cells cells)
{
  if (cells.size() > std::numeric_limits<int>::max() / 2) {
    throw tp::InvalidArgument("CELLS: too many for one request; split it");
  }
  return static_cast<int>(cells.size());
}
