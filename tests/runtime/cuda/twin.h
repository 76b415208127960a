// Put before a .cu file, this lets a C++ compiler build its kernels to run
// under the double, one thread after another. simulation.py turns each
// `kernel<<<...>>>` into `cuda_double::twinOf<kernel>()`.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include "double/launch.h"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names
#define __CUDACC__
#define __CUDA_ARCH__ 750
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __shared__
#define __shared__ the_double_cannot_run_threads_that_cooperate
// NOLINTEND(bugprone-reserved-identifier)

using std::isfinite;
using std::isnan;
using std::max;
using std::min;

static cuda_double::Dim gridDim, blockDim, blockIdx, threadIdx;

template <typename T, typename U>
T atomicAdd(T* to, U value)
{
  return std::exchange(*to, *to + value);
}

template <typename T, typename U>
T atomicMin(T* to, U value)
{
  return std::exchange(*to, std::min<T>(*to, value));
}

template <typename T, typename U>
T atomicMax(T* to, U value)
{
  return std::exchange(*to, std::max<T>(*to, value));
}

namespace cuda_double {
namespace {

template <typename T, typename = void>
constexpr bool kIsView = false;
template <typename T>
constexpr bool kIsView<T, std::void_t<decltype(T::kRank)>> = true;

template <typename T>
void noteMemory(const T& argument, Launch& launch)
{
  if constexpr (std::is_pointer_v<T>) {
    if (argument != nullptr) {
      launch.touches.push_back(argument);
    }
  } else if constexpr (kIsView<T>) {
    if (!argument.empty()) {
      launch.touches.push_back(argument.data());
    }
  }
}

template <typename Body>
void forEach(Dim& index, Dim extent, Body body)
{
  for (index.z = 0; index.z < extent.z; ++index.z) {
    for (index.y = 0; index.y < extent.y; ++index.y) {
      for (index.x = 0; index.x < extent.x; ++index.x) {
        body();
      }
    }
  }
}

template <typename... Parameters>
Launch bind(void (*kernel)(Parameters...), Dim grid, Dim block, void** given)
{
  const std::tuple<Parameters...> arguments{
      *static_cast<Parameters*>(*given++)...};
  Launch launch;
  std::apply(
      [&](const auto&... each) { (noteMemory(each, launch), ...); }, arguments);
  launch.run = [=] {
    gridDim = grid;
    blockDim = block;
    forEach(blockIdx, grid, [&] {
      forEach(threadIdx, block, [&] { std::apply(kernel, arguments); });
    });
  };
  return launch;
}

template <auto Kernel>
bool enlist()
{
  return cudaDoubleEnlist(
      __PRETTY_FUNCTION__, [](Dim grid, Dim block, void** arguments) {
        return bind(Kernel, grid, block, arguments);
      });
}

template <auto Kernel>
const bool kEnlisted = enlist<Kernel>();

template <auto Kernel>
auto twinOf()
{
  return kEnlisted<Kernel> ? Kernel : nullptr;
}

}  // namespace
}  // namespace cuda_double
