#include "finder.h"

namespace {

double squared(double value)
{
  return value * value;
}

const Point* nearestToLine(
    const std::vector<Point>& hits, const Point& from, const Point& to,
    double road)
{
  const Point* nearest = nullptr;
  double least = squared(road);
  for (const Point& hit : hits) {
    const double along = (hit.z - from.z) / (to.z - from.z);
    const double distance = squared(from.x + along * (to.x - from.x) - hit.x) +
                            squared(from.y + along * (to.y - from.y) - hit.y);
    if (distance < least) {
      least = distance;
      nearest = &hit;
    }
  }
  return nearest;
}

}  // namespace

std::vector<Point> findTracks(
    const std::vector<std::vector<Point>>& planes, const FinderCuts& cuts)
{
  std::vector<Point> found;
  std::vector<Point> track;
  for (const Point& first : planes.front()) {
    for (const Point& last : planes.back()) {
      if (squared(last.x - first.x) + squared(last.y - first.y) >
          squared(cuts.maxSlope * (last.z - first.z))) {
        continue;
      }
      track.clear();
      for (const std::vector<Point>& hits : planes) {
        const Point* hit = nearestToLine(hits, first, last, cuts.road);
        if (hit == nullptr) {
          break;
        }
        track.push_back(*hit);
      }
      if (track.size() == planes.size()) {
        found.insert(found.end(), track.begin(), track.end());
      }
    }
  }
  return found;
}
