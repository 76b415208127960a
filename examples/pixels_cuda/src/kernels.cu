// Connected components with a thread for each cell, by lock-free union-find.
#include <utility>

#include "kernels.h"

namespace {

constexpr int kThreads = 256;
constexpr int kFanIn = 16;
constexpr unsigned kNone = ~0U;

int blocksFor(int items)
{
  return (items + kThreads - 1) / kThreads;
}

__device__ int item()
{
  return static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
}

// Volatile, because other threads move parents meanwhile. A parent only ever
// falls, so one that was read too early is still a cell of the same cluster.
__device__ int root(const volatile int* parents, int i)
{
  for (int parent = parents[i]; parent != i; parent = parents[i]) {
    i = parent;
  }
  return i;
}

__device__ void join(int* parents, int a, int b)
{
  a = root(parents, a);
  b = root(parents, b);
  while (a != b) {
    // The later cell is hung below the earlier. If another thread gave it a
    // parent first, that parent must be joined too.
    const int earlier = a < b ? a : b;
    const int later = a < b ? b : a;
    const int before = atomicMin(&parents[later], earlier);
    a = earlier;
    b = before == later ? earlier : before;
  }
}

__device__ int firstNotBefore(Cells cells, int end, Cell wanted)
{
  int begin = 0;
  while (begin < end) {
    const int middle = begin + (end - begin) / 2;
    if (cells[middle] < wanted) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

__global__ void prepare(
    int count, Cells cells, Charges charges, int* parents,
    unsigned* firstInvalid)
{
  if (const int i = item(); i < count) {
    parents[i] = i;
    if (!isValid(cells, charges, i)) {
      atomicMin(firstInvalid, static_cast<unsigned>(i));
    }
  }
}

__global__ void connect(
    int count, Cells cells, int* parents, const unsigned* firstInvalid)
{
  if (const int i = item(); i < count && *firstInvalid == kNone) {
    const int above = firstNotBefore(cells, i, cornerAbove(cells[i]));
    forEarlierNeighbours(cells, i, above, [=](int j) { join(parents, i, j); });
  }
}

__global__ void markRoots(int count, const int* parents, int* marks)
{
  if (const int i = item(); i < count) {
    marks[i] = parents[i] == i;
  }
}

// One pass of a running sum: from sums of the last `span` marks to sums of the
// last kFanIn * span. A project that uses CUB would call its DeviceScan.
__global__ void widenSums(int count, long span, const int* from, int* to)
{
  if (const int i = item(); i < count) {
    int sum = 0;
    for (long j = i; j >= 0 && j > i - kFanIn * span; j -= span) {
      sum += from[j];
    }
    to[i] = sum;
  }
}

__global__ void accumulate(
    int count, Cells cells, Charges charges, const int* parents,
    const int* ranks, Sums* sums, tp::View<std::int32_t, 1> modules,
    tp::View<std::int32_t, 1> index)
{
  if (const int i = item(); i < count) {
    const Cell cell = cells[i];
    const int cluster = ranks[root(parents, i)] - 1;
    index(i) = cluster;
    if (parents[i] == i) {
      modules(cluster) = cell.module;
    }
    const Sums own = weigh(cell, charges(i));
    atomicAdd(&sums[cluster].charge, own.charge);
    atomicAdd(&sums[cluster].row, own.row);
    atomicAdd(&sums[cluster].column, own.column);
  }
}

__global__ void divide(
    int count, const Sums* sums, tp::View<Centroid, 1> centroids)
{
  if (const int i = item(); i < count) {
    centroids[i] = centroidOf(sums[i]);
  }
}

template <typename T>
T fetch(const T* onDevice, cudaStream_t stream)
{
  T value{};
  tp::checkCuda(cudaMemcpyAsync(
      &value, onDevice, sizeof(T), cudaMemcpyDeviceToHost, stream));
  tp::checkCuda(cudaStreamSynchronize(stream), "finding clusters");
  return value;
}

}  // namespace

int Clusterer::find(Cells cells, Charges charges)
{
  const int count = countCells(cells);
  if (count == 0) {
    return 0;  // a launch of no blocks would fail
  }
  int* parents = parents_.reserve(count);
  unsigned* firstInvalid = firstInvalid_.reserve(1);
  ranks_.reserve(count);
  partialRanks_.reserve(count);

  const int blocks = blocksFor(count);
  tp::checkCuda(cudaMemsetAsync(firstInvalid, 0xff, sizeof(kNone), stream_));
  prepare<<<blocks, kThreads, 0, stream_>>>(
      count, cells, charges, parents, firstInvalid);
  connect<<<blocks, kThreads, 0, stream_>>>(
      count, cells, parents, firstInvalid);
  markRoots<<<blocks, kThreads, 0, stream_>>>(count, parents, ranks_.data());
  for (long span = 1; span < count; span *= kFanIn) {
    std::swap(ranks_, partialRanks_);
    widenSums<<<blocks, kThreads, 0, stream_>>>(
        count, span, partialRanks_.data(), ranks_.data());
  }
  tp::checkCuda(cudaGetLastError(), "launching the search for clusters");

  if (const unsigned invalid = fetch(firstInvalid, stream_); invalid != kNone) {
    refuseCell(static_cast<int>(invalid));
  }
  return fetch(ranks_.data() + count - 1, stream_);
}

void Clusterer::measure(
    Cells cells, Charges charges, tp::View<Centroid, 1> centroids,
    tp::View<std::int32_t, 1> modules, tp::View<std::int32_t, 1> index)
{
  const auto clusters = static_cast<int>(modules.size());
  if (clusters == 0) {
    return;
  }
  Sums* sums = sums_.reserve(clusters);
  tp::checkCuda(cudaMemsetAsync(sums, 0, clusters * sizeof(Sums), stream_));
  const auto count = static_cast<int>(index.size());
  accumulate<<<blocksFor(count), kThreads, 0, stream_>>>(
      count, cells, charges, parents_.data(), ranks_.data(), sums, modules,
      index);
  divide<<<blocksFor(clusters), kThreads, 0, stream_>>>(
      clusters, sums, centroids);
  tp::checkCuda(cudaGetLastError(), "launching the sums over clusters");
}
