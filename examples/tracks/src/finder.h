// Straight tracks from the origin, through layers that lie along z. Nothing
// here knows of tensors: the structs are the event data as a user's code has
// them.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

struct Cell {
  std::int64_t id, layer, module, charge;
};

struct Position {
  float x, y;  // in mm
};

struct Track {
  float slopeX, slopeY, slopeError, chi2, ndf, firstZ, lastZ, meanCharge;
};

struct Hit {
  Cell cell;
  Position position;

  float z() const { return 100 * (static_cast<float>(cell.layer) + 1); }

  // From the line through the origin with those slopes, in mm.
  float distance(float slopeX, float slopeY) const
  {
    return std::hypot(position.x - slopeX * z(), position.y - slopeY * z());
  }
};

using Hits = std::vector<Hit>;

inline std::vector<std::int64_t> idsOf(const Hits& hits)
{
  std::vector<std::int64_t> ids;
  ids.reserve(hits.size());
  for (const Hit& hit : hits) {
    ids.push_back(hit.cell.id);
  }
  return ids;
}

constexpr float kResolution = 0.01F;  // in mm
constexpr std::size_t kFewestHits = 3;

// The outermost hit that is left aims a road at the origin, and takes the hits
// in it. Each track's hits come outermost first.
inline std::vector<Hits> findTracks(Hits left, float road)
{
  std::stable_sort(left.begin(), left.end(), [](const Hit& a, const Hit& b) {
    return a.cell.layer > b.cell.layer;
  });
  std::vector<Hits> found;
  for (auto seed = left.begin(); seed != left.end();) {
    const float slopeX = seed->position.x / seed->z();
    const float slopeY = seed->position.y / seed->z();
    const auto rest = std::stable_partition(
        seed + 1, left.end(),
        [&](const Hit& hit) { return hit.distance(slopeX, slopeY) < road; });
    if (Hits hits(seed, rest); hits.size() >= kFewestHits) {
      found.push_back(std::move(hits));
    }
    seed = rest;
  }
  return found;
}

// By least squares.
inline Track fit(const Hits& hits)
{
  const auto count = static_cast<float>(hits.size());
  float zz = 0;
  for (const Hit& hit : hits) {
    zz += hit.z() * hit.z();
  }
  Track track{};
  for (const Hit& hit : hits) {
    track.slopeX += hit.position.x * hit.z() / zz;
    track.slopeY += hit.position.y * hit.z() / zz;
    track.meanCharge += static_cast<float>(hit.cell.charge) / count;
  }
  for (const Hit& hit : hits) {
    const float pull = hit.distance(track.slopeX, track.slopeY) / kResolution;
    track.chi2 += pull * pull;
  }
  track.slopeError = kResolution / std::sqrt(zz);
  track.ndf = 2 * count - 2;
  track.firstZ = hits.back().z();
  track.lastZ = hits.front().z();
  return track;
}
