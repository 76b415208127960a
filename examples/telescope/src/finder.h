#pragma once

#include <vector>

#include "geometry.h"

struct FinderCuts {
  double maxSlope;  // to the beam
  double road;      // how far a hit may lie from the line, in mm
};

// Joins each hit of the first plane to each of the last, and keeps the lines
// that have a hit in every plane between. Returns their hits, track by track.
std::vector<Point> findTracks(
    const std::vector<std::vector<Point>>& planes, const FinderCuts& cuts);
