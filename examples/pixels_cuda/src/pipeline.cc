#include <triton_pipeline/pipeline.h>

#include "kernels.h"

namespace {

struct Inputs {
  tp::DeviceInput<std::int32_t, -1, 3> cells{"CELLS"};  // module, row, column
  tp::DeviceInput<std::uint16_t, -1> adc{"ADC"};
};

// Clusters are numbered in the order of their first cells.
struct Outputs {
  tp::DeviceOutput<float, -1, 2> centroids{"CENTROIDS"};  // row, column
  tp::DeviceOutput<std::int32_t, -1> modules{"MODULES"};
  tp::DeviceOutput<std::int32_t, -1> clusterIndex{"CLUSTER_INDEX"};
};

class PixelClustering : public tp::Pipeline<Inputs, Outputs> {
 public:
  void runPipeline(const Inputs& in, Outputs& out) override
  {
    // The outputs can be sized only once the GPU has counted the clusters.
    const int clusters = clusterer_.find(in.cells.view(), in.adc.view());
    clusterer_.measure(
        in.cells.view(), in.adc.view(),
        out.centroids.allocateUninitialized(clusters),
        out.modules.allocateUninitialized(clusters),
        out.clusterIndex.allocateUninitialized(in.adc.size()));
  }

 private:
  Clusterer clusterer_{context().stream()};
};

}  // namespace

TRITON_PIPELINE(PixelClustering)
