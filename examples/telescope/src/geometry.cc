#include "geometry.h"

#include <triton_pipeline/errors.h>

#include <cmath>
#include <fstream>
#include <sstream>

namespace tp = triton_pipeline;

Geometry::Geometry(const std::string& path)
{
  std::ifstream file(path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (line.rfind("\xEF\xBB\xBF", 0) == 0) {
      line.erase(0, 3);  // the byte order mark of some editors
    }
    std::istringstream fields(line.substr(0, line.find('#')));
    if ((fields >> std::ws).eof()) {
      continue;
    }
    Point origin{};
    double angle = 0;
    double pitch = 0;
    std::string extra;
    fields >> origin.x >> origin.y >> origin.z >> angle >> pitch;
    const bool inOrder = planes_.empty() || origin.z > planes_.back().origin.z;
    if (!fields || fields >> extra || pitch <= 0 || !inOrder) {
      std::ostringstream message;
      message << path << ':' << number
              << ": expected x, y, a z beyond the last plane's, an angle and "
                 "a pitch above 0, with spaces between; got: "
              << line;
      throw tp::Error(message.str());
    }
    planes_.push_back(
        {origin, pitch * std::cos(angle), pitch * std::sin(angle)});
  }
  if (planes_.size() < 3) {
    throw tp::Error(
        path + ": expected 3 planes or more, got " +
        std::to_string(planes_.size()));
  }
}

Point Geometry::locate(std::int32_t module, double row, double column) const
{
  if (module < 0 || static_cast<std::size_t>(module) >= planes_.size()) {
    throw tp::InvalidArgument(
        "CELLS: expected modules 0 to " + std::to_string(planes_.size() - 1) +
        ", got " + std::to_string(module));
  }
  const Plane& plane = planes_[module];
  return {
      plane.origin.x + column * plane.pitchCos - row * plane.pitchSin,
      plane.origin.y + column * plane.pitchSin + row * plane.pitchCos,
      plane.origin.z};
}
