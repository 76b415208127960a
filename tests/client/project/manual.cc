// What docs/cpp-client.md shows.
#include <tagger/client.h>

namespace tp = triton_pipeline;

struct Hit {
  float x, y, z;
};

std::int64_t firstLabel(
    const tagger::Model& model, const std::vector<Hit>& hits)
{
  tagger::Inputs in;
  in.hits = hits;
  const tagger::Outputs out = model.infer(in).get();
  return out.labels(0);
}
