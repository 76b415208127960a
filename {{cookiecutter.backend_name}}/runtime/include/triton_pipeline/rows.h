// How a tensor divides into rows, and which types can stand for one.
#pragma once

#include <triton_pipeline/declaration.h>
#include <triton_pipeline/row_members.h>
#include <triton_pipeline/view.h>

#include <array>
#include <cstring>

namespace triton_pipeline {

// In place of a row type whose members the compiler cannot check, such as a
// class with constructors. Its bytes go in and out as they are.
template <typename Row>
struct Raw {
  Raw(const Row& value) : row(value) {}

  Row row;
};

namespace detail {

template <typename Row>
struct RawRow : std::false_type {
  using Type = Row;
};
template <typename Row>
struct RawRow<Raw<Row>> : std::true_type {
  using Type = Row;
};

// What a view of such rows holds.
template <typename Row>
using Viewed = typename RawRow<Row>::Type;

template <typename From, typename To, typename = void>
inline constexpr bool kCasts = false;
template <typename From, typename To>
inline constexpr bool kCasts<
    From, To,
    std::void_t<decltype(static_cast<To>(std::declval<const From&>()))>> =
    !std::is_array_v<From> || std::is_class_v<To>;

// The numbers in a number, or in an array of them. For a struct, none.
template <typename Row>
struct NumbersIn {
  using Type = Row;
  static constexpr std::size_t kCount = kIsNumber<Row> ? 1 : 0;
};
template <typename T>
struct NumbersIn<CheckedInteger<T>> : NumbersIn<T> {};
template <typename Each, std::size_t Size>
struct NumbersIn<std::array<Each, Size>> : NumbersIn<Each> {
  static constexpr std::size_t kCount = Size * NumbersIn<Each>::kCount;
};
template <typename Each, std::size_t Size>
struct NumbersIn<Each[Size]> : NumbersIn<std::array<Each, Size>> {};

// The compiler prints the arguments, and so both sizes.
template <std::size_t BytesInYourRow, std::size_t BytesInATensorRow>
constexpr bool rowSizesAgree()
{
  static_assert(
      BytesInYourRow == BytesInATensorRow,
      "the row type must have the size of the tensor's last, fixed dims");
  return BytesInYourRow == BytesInATensorRow;
}

// Padding would carry an earlier client's bytes out, and a member of another
// type would get the bits of the tensor's number. `T` is void for any type.
template <typename Row, typename T>
constexpr bool membersAgree()
{
  constexpr bool kAnyBytes =
      std::is_void_v<T> && std::has_unique_object_representations_v<Row>;
  if constexpr (RawRow<Row>::value || kAnyBytes || isFilledWith<Row, T>()) {
    return true;
  } else if constexpr (!std::is_aggregate_v<Row>) {
    static_assert(
        kNever<Row>,
        "the compiler cannot look into this row type; if it has only the "
        "tensor's numbers and no padding, write tp::Raw<Row> in its place");
  } else if constexpr (isFilledWith<Row, void>()) {
    static_assert(
        kNever<Row>,
        "every member of a row must have the tensor's type; give the other "
        "members a tensor of their own, or send records as UINT8 [-1]");
  } else {
    static_assert(
        kNever<Row>,
        "the row type has padding, or a member that is no plain number; fill "
        "each gap with a member, or declare it as struct [[gnu::packed]]; for "
        "members that the compiler cannot look into, write tp::Raw<Row>");
  }
  return false;
}

// A row is one or more of the fixed dims at the end of a tensor. The others,
// and at least the first, count rows.
template <typename T, std::int64_t... Dims>
struct RowLayout {
  static constexpr std::size_t kRank = sizeof...(Dims);
  static constexpr std::int64_t kDims[kRank + 1] = {Dims..., 1};
  static constexpr std::int64_t kLastDim = kDims[kRank == 0 ? 0 : kRank - 1];

  // The elements in the dims from `first` on.
  static constexpr std::size_t widthFrom(std::size_t first)
  {
    return first >= kRank
               ? 1
               : static_cast<std::size_t>(kDims[first]) * widthFrom(first + 1);
  }

  static constexpr std::size_t kFirstFixed = [] {
    std::size_t first = kRank;
    while (first > 1 && kDims[first - 1] > 0) {
      --first;
    }
    return first;
  }();
  static constexpr std::size_t kWidth = widthFrom(kFirstFixed);

  // A run of bytes holds rows of any size.
  static constexpr bool kHoldsRecords =
      std::is_same_v<T, std::uint8_t> && kRank > 0 &&
      kFirstFixed == kRank&& kLastDim != Batch;

  template <typename Row>
  static constexpr bool kOtherNumbers =
      !kHoldsRecords && NumbersIn<Row>::kCount > 0 &&
      !std::is_same_v<typename NumbersIn<Row>::Type, T>;

  // The bytes that a row fills in the tensor.
  template <typename Row>
  static constexpr std::size_t kBytesOf =
      kOtherNumbers<Row> ? NumbersIn<Row>::kCount * sizeof(T) : sizeof(Row);

  // The dims that count rows.
  template <typename Row>
  static constexpr std::size_t kLeading = [] {
    for (std::size_t first = kFirstFixed; first < kRank; ++first) {
      if (widthFrom(first) * sizeof(T) == kBytesOf<Row>) {
        return first;
      }
    }
    return kRank - (kFirstFixed < kRank ? 1 : 0);
  }();

  template <typename Row>
  static constexpr std::size_t kElementsIn =
      kHoldsRecords ? sizeof(Row) : widthFrom(kLeading<Row>);

  // Whether the tensor's memory is an array of Row. Says why not.
  template <typename Row>
  static constexpr bool holds()
  {
    if constexpr (kIsBytes<T> || kRank == 0) {
      static_assert(kNever<Row>, "rows are of numbers, in a tensor with dims");
    } else if constexpr (
        !std::is_trivially_copyable_v<Row> || std::is_pointer_v<Row>) {
      static_assert(
          kNever<Row>,
          "a row is a plain struct or a std::array; for lists of any length "
          "use tp::jagged and tp::assignJagged");
    } else if constexpr (alignof(Row) > 16) {
      static_assert(kNever<Row>, "a row may be aligned to 16 bytes at most");
    } else if constexpr (kOtherNumbers<Row>) {
      static_assert(
          kNever<Row>, "the row holds another type of number than the tensor");
    } else if constexpr (
        rowSizesAgree<sizeof(Row), kElementsIn<Row> * sizeof(T)>()) {
      return membersAgree<
          typename NumbersIn<Row>::Type,
          std::conditional_t<kHoldsRecords, void, T>>();
    }
    return false;
  }

  // The same, or store() can convert its numbers.
  template <typename Row>
  static constexpr bool takes()
  {
    if constexpr (kOtherNumbers<Row> && !kIsBytes<T>) {
      return rowSizesAgree<kBytesOf<Row>, kElementsIn<Row> * sizeof(T)>();
    } else {
      return holds<Row>();
    }
  }

  // Gives the end of what it wrote.
  template <typename Row>
  static T* store(const Row& row, T* to, [[maybe_unused]] const char* output)
  {
    if constexpr (!kOtherNumbers<Row>) {
      std::memcpy(static_cast<void*>(to), &row, sizeof(Row));
      to += kElementsIn<Row>;
    } else if constexpr (kIsNumber<Row>) {
      *to++ = narrow<T>(row, output);
    } else {
      for (const auto& each : row) {
        to = store(each, to, output);
      }
    }
    return to;
  }
};

template <typename T, std::size_t Rank, bool OnDevice>
using ViewOn = std::conditional_t<OnDevice, DeviceView<T, Rank>, View<T, Rank>>;

[[noreturn]] void throwPartialRow(
    const std::string& tensor, bool isInput, std::int64_t bytes,
    std::size_t rowBytes);

template <typename Row, typename Layout, bool OnDevice>
auto viewRows(
    const char* tensor, Row* data, const std::int64_t* extents, int device)
{
  constexpr std::size_t kRank =
      Layout::template kLeading<std::remove_const_t<Row>>;
  std::int64_t leading[kRank];
  std::memcpy(leading, extents, sizeof(leading));
  if constexpr (Layout::kHoldsRecords) {
    constexpr auto kSize = static_cast<std::int64_t>(sizeof(Row));
    std::int64_t& last = leading[kRank - 1];
    if (last % kSize != 0) {
      throwPartialRow(tensor, std::is_const_v<Row>, last, sizeof(Row));
    }
    last /= kSize;
  }
  return ViewOn<Row, kRank, OnDevice>(data, &leading[0], device, tensor);
}

}  // namespace detail
}  // namespace triton_pipeline
