// Stands in for a neural network, with the tensors of one. It finds red, green
// and blue rectangles on a dark ground: each cell proposes the one it lies in.
#include <triton_pipeline/pipeline.h>

#include "network.h"

namespace tp = triton_pipeline;

namespace {

struct Inputs {
  tp::Input<float, tp::Batch, 3, kSide, kSide> image{"IMAGE"};
};

struct Outputs {
  tp::Output<float, tp::Batch, kCandidates, 6> candidates{"CANDIDATES"};
};

Candidate propose(tp::View<const float, 3> planes, int x, int y)
{
  int kind = 0;
  for (int colour = 1; colour < 3; ++colour) {
    kind = planes(colour, y, x) > planes(kind, y, x) ? colour : kind;
  }
  const auto isLit = [&](int column, int row) {
    return column >= 0 && column < kSide && row >= 0 && row < kSide &&
           planes(kind, row, column) > 0.5F;
  };
  // From the cell's pixel, how far the colour goes that way.
  const auto reach = [&](int dx, int dy) {
    int steps = 0;
    while (isLit(x + steps * dx, y + steps * dy)) {
      ++steps;
    }
    return static_cast<float>(steps);
  };
  const auto left = static_cast<float>(x);
  const auto top = static_cast<float>(y);
  const Box box{
      left + 1 - reach(-1, 0), top + 1 - reach(0, -1), left + reach(1, 0),
      top + reach(0, 1)};
  // A pixel on a blurred edge sees only a sliver of its rectangle.
  const bool isInside = isLit(x - 2, y - 2) && isLit(x + 2, y + 2);
  return {box, isInside ? planes(kind, y, x) : 0, static_cast<float>(kind)};
}

void detect(const Inputs& in, Outputs& out)
{
  const auto candidates = out.candidates.allocateRows<Candidate>();
  for (std::size_t image = 0; image < in.image.extent(0); ++image) {
    Candidate* next = candidates.slice(image).data();
    for (int y = kStride / 2; y < kSide; y += kStride) {
      for (int x = kStride / 2; x < kSide; x += kStride) {
        *next++ = propose(in.image.view().slice(image), x, y);
      }
    }
  }
}

}  // namespace

TRITON_PIPELINE_FUNCTION(detect)
