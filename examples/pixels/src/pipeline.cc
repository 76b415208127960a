#include <triton_pipeline/pipeline.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "cells.h"

namespace {

struct Inputs {
  tp::Input<std::int32_t, -1, 3> cells{"CELLS"};  // module, row, column
  tp::Input<std::uint16_t, -1> adc{"ADC"};
};

// Clusters are numbered in the order of their first cells.
struct Outputs {
  tp::Output<float, -1, 2> centroids{"CENTROIDS"};  // row, column
  tp::Output<std::int32_t, -1> modules{"MODULES"};
  tp::Output<std::int32_t, -1> clusterIndex{"CLUSTER_INDEX"};  // of each cell
};

class PixelClustering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const Cells cells = in.cells.view();
    const int count = countCells(cells, in.adc.view());
    connect(cells, in.adc.view(), count);

    sums_.clear();
    modules_.clear();
    index_.resize(count);
    for (int i = 0; i < count; ++i) {
      const Cell cell = cellAt(cells, i);
      if (parents_[i] == i) {
        index_[i] = static_cast<std::int32_t>(sums_.size());
        sums_.emplace_back();
        modules_.push_back(cell.module);
      } else {
        index_[i] = index_[parents_[i]];  // a parent is an earlier cell
      }
      const Sums own = weigh(cell, in.adc(i));
      Sums& sums = sums_[index_[i]];
      sums.charge += own.charge;
      sums.row += own.row;
      sums.column += own.column;
    }

    out.clusterIndex.assign(index_);
    out.modules.assign(modules_);
    const auto centroids = out.centroids.allocateUninitialized(sums_.size());
    for (int cluster = 0; cluster < static_cast<int>(sums_.size()); ++cluster) {
      writeCentroid(sums_[cluster], centroids, cluster);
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
      const Cell corner = cornerAbove(cellAt(cells, i));
      while (above < i && cellAt(cells, above) < corner) {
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
  std::vector<std::int32_t> index_;
  std::vector<Sums> sums_;
  std::vector<std::int32_t> modules_;
};

}  // namespace

TRITON_PIPELINE(PixelClustering)
