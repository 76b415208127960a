#include <triton_pipeline/pipeline.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "cells.h"

namespace {

constexpr auto N = tp::Dim<'N'>;  // cells
constexpr auto M = tp::Dim<'M'>;  // clusters

struct Inputs {
  tp::Input<std::int32_t, N, 3> cells{"CELLS"};  // module, row, column
  tp::Input<std::uint16_t, N> adc{"ADC"};
};

// Clusters are numbered in the order of their first cells.
struct Outputs {
  tp::Output<float, M, 2> centroids{"CENTROIDS"};  // row, column
  tp::Output<std::int32_t, M> modules{"MODULES"};
  tp::Output<std::int32_t, N> clusterIndex{"CLUSTER_INDEX"};  // of each cell
};

class PixelClustering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const Cells cells = in.cells.rows<Cell>();
    const int count = countCells(cells);
    connect(cells, in.adc.view(), count);

    sums_.clear();
    const auto index = out.clusterIndex.allocateUninitialized();
    auto modules = out.modules.appender();
    for (int i = 0; i < count; ++i) {
      const Cell cell = cells[i];
      if (parents_[i] == i) {
        index[i] = static_cast<std::int32_t>(sums_.size());
        sums_.emplace_back();
        modules.push_back(cell.module);
      } else {
        index[i] = index[parents_[i]];  // a parent is an earlier cell
      }
      const Sums own = weigh(cell, in.adc(i));
      Sums& sums = sums_[index[i]];
      sums.charge += own.charge;
      sums.row += own.row;
      sums.column += own.column;
    }

    auto centroids = out.centroids.appender();
    for (const Sums& sums : sums_) {
      centroids.push_back(centroidOf(sums));
    }
  }

 private:
  // Union-find, in one pass: sorted cells let `above` trail a row behind.
  void connect(Cells cells, Charges charges, int count)
  {
    parents_.resize(count);
    std::iota(parents_.begin(), parents_.end(), 0);
    for (int i = 0, above = 0; i < count; ++i) {
      if (!isValid(cells, charges, i)) {
        refuseCell(i);
      }
      const Cell corner = cornerAbove(cells[i]);
      while (above < i && cells[above] < corner) {
        ++above;
      }
      forEarlierNeighbours(cells, i, above, [&](int j) {
        const int a = root(i);
        const int b = root(j);
        parents_[std::max(a, b)] = std::min(a, b);
      });
    }
  }

  int root(int i)
  {
    while (parents_[i] != i) {
      parents_[i] = parents_[parents_[i]];
      i = parents_[i];
    }
    return i;
  }

  // Members, so that their memory serves every request of this instance.
  std::vector<int> parents_;
  std::vector<Sums> sums_;
};

}  // namespace

TRITON_PIPELINE(PixelClustering)
