#pragma once

#include <cstdint>
#include <string>
#include <vector>

// In mm; the beam runs along z.
struct Point {
  double x;
  double y;
  double z;
};

// Where the telescope's planes are. It never changes once read, so every
// instance can use one copy without a lock.
class Geometry {
 public:
  explicit Geometry(const std::string& path);

  std::size_t planeCount() const { return planes_.size(); }

  // Throws tp::InvalidArgument for a module that the telescope lacks.
  Point locate(std::int32_t module, double row, double column) const;

 private:
  struct Plane {
    Point origin;
    double pitchCos;
    double pitchSin;
  };

  std::vector<Plane> planes_;
};
