#pragma once

#include <triton_pipeline/cuda.h>

#include <memory>

#include "cells.h"

// GPU memory that is kept from one request to the next, and only ever grows.
template <typename T>
class Scratch {
 public:
  // What it held is lost.
  T* reserve(std::size_t count)
  {
    if (count > capacity_) {
      capacity_ = 0;
      data_.reset();
      void* fresh = nullptr;
      tp::checkCuda(cudaMalloc(&fresh, count * sizeof(T)), "making scratch");
      data_.reset(static_cast<T*>(fresh));
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return data_.get(); }

 private:
  std::unique_ptr<T, cudaError_t (*)(void*)> data_{nullptr, cudaFree};
  std::size_t capacity_ = 0;
};

// All views are of GPU memory.
class Clusterer {
 public:
  explicit Clusterer(cudaStream_t stream) : stream_(stream) {}

  // Waits for the GPU, and returns the number of clusters.
  int find(Cells cells, Charges charges);

  // Describes the clusters that `find` found. It only queues the work: the
  // runtime waits for the stream before it answers.
  void measure(
      Cells cells, Charges charges, tp::View<Centroid, 1> centroids,
      tp::View<std::int32_t, 1> modules, tp::View<std::int32_t, 1> index);

 private:
  cudaStream_t stream_;
  Scratch<int> parents_;  // an earlier cell of the same cluster, or itself
  Scratch<int> ranks_;    // how many clusters begin at or before each cell
  Scratch<int> partialRanks_;
  Scratch<unsigned> firstInvalid_;
  Scratch<Sums> sums_;
};
