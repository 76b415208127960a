#include "picture.h"

#include <triton_pipeline/errors.h>
#include <turbojpeg.h>

#include <algorithm>
#include <cmath>

namespace {

// The two pixels that one of the scaled picture lies between.
struct Tap {
  std::size_t before;
  std::size_t after;
  float weight;  // of the second
};

std::vector<Tap> tapsFor(std::size_t length, double step)
{
  const auto last = static_cast<double>(length - 1);
  std::vector<Tap> taps(std::max(1L, std::lround((last + 1) / step)));
  for (std::size_t i = 0; i < taps.size(); ++i) {
    const double at =
        std::clamp((static_cast<double>(i) + 0.5) * step - 0.5, 0.0, last);
    const auto before = static_cast<std::size_t>(at);
    taps[i] = {
        before, std::min(before + 1, length - 1),
        static_cast<float>(at - std::floor(at))};
  }
  return taps;
}

float blend(float from, float to, float weight)
{
  return from + (to - from) * weight;
}

}  // namespace

JpegDecoder::JpegDecoder() : handle_(tjInitDecompress(), tjDestroy)
{
  if (!handle_) {
    throw tp::Error(tjGetErrorStr2(nullptr));
  }
}

Picture JpegDecoder::decode(std::string_view jpeg, std::int64_t maxPixels)
{
  const auto check = [this](int status) {
    if (status != 0) {
      const std::string cause = tjGetErrorStr2(handle_.get());
      *this = JpegDecoder();  // a failure leaves the old one in mid-file
      throw tp::InvalidArgument("JPEG: expected a whole JPEG file: " + cause);
    }
  };
  const auto* data = reinterpret_cast<const unsigned char*>(jpeg.data());
  int width = 0;
  int height = 0;
  int sampling = 0;
  int colours = 0;
  check(tjDecompressHeader3(
      handle_.get(), data, jpeg.size(), &width, &height, &sampling, &colours));
  // A file of a few bytes can claim any size.
  const std::int64_t count = std::int64_t{width} * height;
  if (count < 1 || count > maxPixels) {
    throw tp::InvalidArgument(
        "JPEG: expected 1 to " + std::to_string(maxPixels) + " pixels, got " +
        std::to_string(count));
  }
  pixels_.resize(count * 3);
  check(tjDecompress2(
      handle_.get(), data, jpeg.size(), pixels_.data(), width, 0, height,
      TJPF_RGB, TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
  return Picture(pixels_.data(), height, width, 3);
}

void letterbox(Picture picture, tp::View<float, 3> planes)
{
  const std::size_t longer = std::max(picture.extent(0), picture.extent(1));
  const double step =
      static_cast<double>(longer) / static_cast<double>(planes.extent(1));
  const std::vector<Tap> rows = tapsFor(picture.extent(0), step);
  const std::vector<Tap> columns = tapsFor(picture.extent(1), step);
  for (std::size_t y = 0; y < rows.size(); ++y) {
    const auto above = picture.slice(rows[y].before);
    const auto below = picture.slice(rows[y].after);
    for (std::size_t x = 0; x < columns.size(); ++x) {
      const auto [left, right, weight] = columns[x];
      for (int colour = 0; colour < 3; ++colour) {
        const float upper =
            blend(above(left, colour), above(right, colour), weight);
        const float lower =
            blend(below(left, colour), below(right, colour), weight);
        planes(colour, y, x) = blend(upper, lower, rows[y].weight) / 255;
      }
    }
  }
}
