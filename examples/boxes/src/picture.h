#pragma once

#include <triton_pipeline/view.h>

#include <memory>
#include <string_view>
#include <vector>

namespace tp = triton_pipeline;

// Rows of red, green and blue pixels.
using Picture = tp::View<const unsigned char, 3>;

// Keeps its memory from one picture to the next.
class JpegDecoder {
 public:
  JpegDecoder();

  // Valid until the next call. Throws tp::InvalidArgument for a damaged file,
  // or one of over `maxPixels`.
  Picture decode(std::string_view jpeg, std::int64_t maxPixels);

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  std::vector<unsigned char> pixels_;
};

// Scales the picture's longer side to that of `planes`, which are square and
// zeroed, and writes it at their top left with values from 0 to 1.
void letterbox(Picture picture, tp::View<float, 3> planes);
