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

// `tensor` is null where the memory has no name.
[[noreturn]] void throwOutOfBounds(
    const char* tensor, std::size_t index, std::size_t extent);
[[noreturn]] void throwNotOnHost();

template <typename... N>
inline constexpr bool kIntegers =
    ((std::is_integral_v<N> || std::is_enum_v<N>) && ...);

}  // namespace detail

template <typename T, std::size_t Rank>
class UncheckedView;

// Trivially copyable, so a kernel can take it by value. An index out of bounds
// throws on the host. In a kernel it asserts, unless NDEBUG is defined.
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

  // `tensor` names it in errors, and must outlive it.
  TP_HOST_DEVICE View(
      T* data, const std::int64_t* extents, int device,
      const char* tensor = nullptr)
      : data_(data), device_(device), tensor_(tensor)
  {
    for (std::size_t d = 0; d != Rank; ++d) {
      extents_[d] = static_cast<std::size_t>(extents[d]);
    }
  }

  template <typename U, typename = std::enable_if_t<std::is_same_v<const U, T>>>
  TP_HOST_DEVICE View(const View<U, Rank>& writable)
      : data_(writable.data()),
        device_(writable.device()),
        tensor_(writable.tensorName())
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

  // The input or output that it views, or null.
  TP_HOST_DEVICE const char* tensorName() const { return tensor_; }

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
    checkOnHost();
    if constexpr (Rank == 0) {
      checkIndex(0, size());  // an absent scalar has no element
    }
    return data_[offsetOf<true>(indices...)];
  }

  TP_HOST_DEVICE T& operator[](std::size_t flat) const
  {
    checkOnHost();
    checkIndex(flat, size());
    return data_[flat];
  }

  // One place along the first dim, such as one request's row of a batch.
  TP_HOST_DEVICE auto slice(std::size_t index) const
  {
    return sliceAs<View<T, Rank == 0 ? 0 : Rank - 1>>(index);
  }

  // The same view with no check of indices, for an inner loop.
  UncheckedView<T, Rank> unchecked() const
  {
    checkOnHost();
    return UncheckedView<T, Rank>(*this);
  }

 protected:
  template <bool Checked, typename... N>
  TP_HOST_DEVICE std::size_t offsetOf(N... indices) const
  {
    static_assert(
        sizeof...(N) == Rank,
        "give one index for each dim, the batch dim too; [i] counts through "
        "all elements");
    static_assert(detail::kIntegers<N...>, "an index must be an integer");
    std::size_t offset = 0;
    [[maybe_unused]] const std::size_t* extent = extents_;
    ((offset = offset * *extent + static_cast<std::size_t>(indices),
      checkIndex<Checked>(static_cast<std::size_t>(indices), *extent++)),
     ...);
    return offset;
  }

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
    return Slice(data_ + index, &rest[0], device_, tensor_);
  }

 private:
  template <bool Checked = true>
  TP_HOST_DEVICE void checkIndex(
      [[maybe_unused]] std::size_t index,
      [[maybe_unused]] std::size_t extent) const
  {
#ifndef __CUDA_ARCH__
    if (Checked && index >= extent) {
      detail::throwOutOfBounds(tensor_, index, extent);
    }
#endif
    assert(index < extent);
  }

  TP_HOST_DEVICE void checkOnHost() const
  {
#ifndef __CUDA_ARCH__
    if (device_ != kHost) {
      detail::throwNotOnHost();
    }
#endif
  }

  T* data_ = nullptr;
  std::size_t extents_[Rank == 0 ? 1 : Rank] = {};
  int device_ = kHost;
  const char* tensor_ = nullptr;
};

// An index out of bounds may reach another client's data. It asserts, unless
// NDEBUG is defined.
template <typename T, std::size_t Rank>
class UncheckedView : public View<T, Rank> {
 public:
  UncheckedView() = default;
  explicit UncheckedView(const View<T, Rank>& view) : View<T, Rank>(view) {}

  template <typename... N>
  T& operator()(N... indices) const
  {
    return this->data()[this->template offsetOf<false>(indices...)];
  }
  T& operator[](std::size_t flat) const
  {
    assert(flat < this->size());
    return this->data()[flat];
  }
  auto slice(std::size_t index) const
  {
    return View<T, Rank>::slice(index).unchecked();
  }
};

// A View of GPU memory, whose elements host code cannot name by mistake.
template <typename T, std::size_t Rank>
class DeviceView : public View<T, Rank> {
  using Base = View<T, Rank>;

 public:
  DeviceView() = default;

  TP_HOST_DEVICE DeviceView(
      T* data, const std::int64_t* extents, int device,
      const char* tensor = nullptr)
      : Base(data, extents, device, tensor)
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
