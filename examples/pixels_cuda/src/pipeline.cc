#include <triton_pipeline/pipeline.h>

#include "kernels.h"

namespace {

constexpr auto N = tp::Dim<'N'>;  // cells
constexpr auto M = tp::Dim<'M'>;  // clusters

struct Inputs {
  tp::DeviceInput<std::int32_t, N, 3> cells{"CELLS"};  // module, row, column
  tp::DeviceInput<std::uint16_t, N> adc{"ADC"};
};

// Clusters are numbered in the order of their first cells.
struct Outputs {
  tp::DeviceOutput<float, M, 2> centroids{"CENTROIDS"};  // row, column
  tp::DeviceOutput<std::int32_t, M> modules{"MODULES"};
  tp::DeviceOutput<std::int32_t, N> clusterIndex{"CLUSTER_INDEX"};
};

class PixelClustering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    const Cells cells = in.cells.rows<Cell>();
    // The outputs can be sized only once the GPU has counted the clusters.
    const int clusters = clusterer_.find(cells, in.adc.view());
    clusterer_.measure(
        cells, in.adc.view(), out.centroids.allocateRows<Centroid>(clusters),
        out.modules.allocateUninitialized(clusters),
        out.clusterIndex.allocateUninitialized());
  }

 private:
  Clusterer clusterer_{context().stream()};
};

}  // namespace

TRITON_PIPELINE(PixelClustering)
