// A contiguous, row-major array that somebody else owns.
#pragma once

#include <triton_pipeline/types.h>

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#if __cplusplus > 201703L && __has_include(<span>)
#include <span>
#endif

#define TP_NOT_ON_THE_HOST                                                   \
  "this tensor is in GPU memory, which host code cannot touch: pass its "    \
  "view to a kernel, or declare it as tp::Input or tp::Output to use it on " \
  "the host"

namespace triton_pipeline {

// The device of memory that the host can read.
inline constexpr int kHost = -1;

namespace detail {

[[noreturn]] void throwOutOfBounds(std::size_t index, std::size_t extent);
[[noreturn]] void throwNotOnHost();

template <typename... N>
inline constexpr bool kIntegers =
    ((std::is_integral_v<N> || std::is_enum_v<N>) && ...);

}  // namespace detail

// Trivially copyable, so a kernel can take it by value. Without NDEBUG an index
// out of bounds throws on the host and asserts in a kernel.
template <typename T, std::size_t Rank>
class View {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr std::size_t kRank = Rank;

  View() = default;

  // Of host memory: View<const float, 2>(hits.data(), count, 3).
  template <
      typename... N, typename = std::enable_if_t<
                         sizeof...(N) == Rank && detail::kIntegers<N...>>>
  TP_HOST_DEVICE explicit View(T* data, N... extents)
      : data_(data), extents_{static_cast<std::size_t>(extents)...}
  {
  }

  TP_HOST_DEVICE View(T* data, const std::int64_t* extents, int device)
      : data_(data), device_(device)
  {
    for (std::size_t d = 0; d != Rank; ++d) {
      extents_[d] = static_cast<std::size_t>(extents[d]);
    }
  }

  template <typename U, typename = std::enable_if_t<std::is_same_v<const U, T>>>
  TP_HOST_DEVICE View(const View<U, Rank>& writable)
      : data_(writable.data()), device_(writable.device())
  {
    for (std::size_t d = 0; d != Rank; ++d) {
      extents_[d] = writable.extent(d);
    }
  }

  TP_HOST_DEVICE T* data() const { return data_; }
  TP_HOST_DEVICE T* begin() const { return data_; }
  TP_HOST_DEVICE T* end() const { return data_ + size(); }
  TP_HOST_DEVICE bool empty() const { return size() == 0; }

  // The GPU that holds the data, or kHost.
  TP_HOST_DEVICE int device() const { return device_; }

  TP_HOST_DEVICE std::size_t extent(std::size_t d) const
  {
    checkIndex(d, Rank);
    return extents_[d];
  }

  TP_HOST_DEVICE std::size_t size() const
  {
    std::size_t count = data_ == nullptr ? 0 : 1;
    for (std::size_t d = 0; d != Rank; ++d) {
      count *= extents_[d];
    }
    return count;
  }

  template <typename... N>
  TP_HOST_DEVICE T& operator()(N... indices) const
  {
    static_assert(
        sizeof...(N) == Rank,
        "give one index for each dim, the batch dim too; [i] counts through "
        "all elements");
    static_assert(detail::kIntegers<N...>, "an index must be an integer");
    const std::size_t index[] = {static_cast<std::size_t>(indices)..., 0};
    std::size_t flat = 0;
    for (std::size_t d = 0; d != Rank; ++d) {
      checkIndex(index[d], extents_[d]);
      flat = flat * extents_[d] + index[d];
    }
    return (*this)[flat];
  }

  TP_HOST_DEVICE T& operator[](std::size_t flat) const
  {
#if !defined(NDEBUG) && !defined(__CUDA_ARCH__)
    if (device_ != kHost) {
      detail::throwNotOnHost();
    }
#endif
    checkIndex(flat, size());
    return data_[flat];
  }

  // One place along the first dim, such as one request's row of a batch.
  TP_HOST_DEVICE auto slice(std::size_t index) const
  {
    return sliceAs<View<T, Rank == 0 ? 0 : Rank - 1>>(index);
  }

 protected:
  template <typename Slice>
  TP_HOST_DEVICE Slice sliceAs(std::size_t index) const
  {
    static_assert(Rank > 0, "a scalar has no slices");
    checkIndex(index, extents_[0]);
    std::int64_t rest[Rank + 1] = {};
    for (std::size_t d = 1; d != Rank; ++d) {
      rest[d - 1] = static_cast<std::int64_t>(extents_[d]);
      index *= extents_[d];
    }
    return Slice(data_ + index, &rest[0], device_);
  }

 private:
  TP_HOST_DEVICE static void checkIndex(
      [[maybe_unused]] std::size_t index, [[maybe_unused]] std::size_t extent)
  {
#if defined(__CUDA_ARCH__)
    assert(index < extent);
#elif !defined(NDEBUG)
    if (index >= extent) {
      detail::throwOutOfBounds(index, extent);
    }
#endif
  }

  T* data_ = nullptr;
  std::size_t extents_[Rank == 0 ? 1 : Rank] = {};
  int device_ = kHost;
};

// A View of GPU memory, whose elements host code cannot name by mistake.
template <typename T, std::size_t Rank>
class DeviceView : public View<T, Rank> {
  using Base = View<T, Rank>;

 public:
  DeviceView() = default;

  TP_HOST_DEVICE DeviceView(T* data, const std::int64_t* extents, int device)
      : Base(data, extents, device)
  {
  }

  // Of the pipeline's own allocation: DeviceView<float, 2>(gpu, data, n, 3).
  template <
      typename... N, typename = std::enable_if_t<
                         sizeof...(N) == Rank && detail::kIntegers<N...>>>
  DeviceView(int device, T* data, N... extents)
  {
    const std::int64_t all[] = {static_cast<std::int64_t>(extents)..., 0};
    Base::operator=(Base(data, all, device));
  }

  TP_HOST_DEVICE auto slice(std::size_t index) const
  {
    return Base::template sliceAs<DeviceView<T, Rank == 0 ? 0 : Rank - 1>>(
        index);
  }

#ifdef __CUDACC__
  template <typename... N>
  __device__ T& operator()(N... indices) const
  {
    return Base::operator()(indices...);
  }
  __device__ T& operator[](std::size_t flat) const
  {
    return Base::operator[](flat);
  }
  __device__ T* begin() const { return Base::begin(); }
  __device__ T* end() const { return Base::end(); }
#else
  template <typename... N>
  T& operator()(N... /*indices*/) const
  {
    return *begin();
  }
  T& operator[](std::size_t /*flat*/) const { return *begin(); }
  T* end() const { return begin(); }
  T* begin() const
  {
    static_assert(detail::kNever<T>, TP_NOT_ON_THE_HOST);
    return nullptr;
  }
#endif
};

}  // namespace triton_pipeline

#if defined(__cpp_lib_span) && defined(__cpp_lib_concepts)
// So that a temporary view converts to std::span too.
template <typename T, std::size_t Rank>
inline constexpr bool
    std::ranges::enable_borrowed_range<triton_pipeline::View<T, Rank>> = true;
#endif
