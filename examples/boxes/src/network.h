// What the detector takes and gives.
#pragma once

#include <cstdint>

// Its images are squares of this many pixels, in planes of red, green and blue.
constexpr int kSide = 320;
// It proposes a box for each cell of a grid.
constexpr int kStride = 8;
constexpr int kCandidates = (kSide / kStride) * (kSide / kStride);

struct Box {
  float left, top, right, bottom;
};

struct Candidate {
  Box box;
  float score;
  float kind;
};
