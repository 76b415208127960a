// Looks into a struct at compile time. C++17 cannot list its members, but it
// can try to initialize them from values that convert only to certain types.
#pragma once

#include <triton_pipeline/narrowing.h>

#include <utility>

namespace triton_pipeline::detail {

// Whether a member is a number of type T, or of any type where T is void.
template <typename Member, typename T>
constexpr bool isNumberOf()
{
  if constexpr (std::is_enum_v<Member>) {
    return isNumberOf<std::underlying_type_t<Member>, T>();
  } else if constexpr (
      !kIsNumber<Member> || sizeof(Member) > sizeof(std::uint64_t)) {
    return false;
  } else if constexpr (std::is_void_v<T>) {
    return true;
  } else {
    return dataTypeOf<Member>() == dataTypeOf<T>();
  }
}

// Initializes one such member, and counts its bytes. It converts to no struct
// or array, so the compiler goes on into those.
template <typename T>
struct MemberProbe {
  template <
      typename Member, typename = std::enable_if_t<isNumberOf<Member, T>()>>
  constexpr operator Member() const
  {
    *bytes += sizeof(Member);
    return Member();
  }

  std::size_t* bytes;
};

template <typename Row, typename T, std::size_t... Each>
constexpr auto probeMembers(std::index_sequence<Each...> /*members*/)
    -> decltype(Row{(void(Each), MemberProbe<T>{})...}, std::size_t())
{
  std::size_t bytes = 0;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
  static_cast<void>(Row{(void(Each), MemberProbe<T>{&bytes})...});
#pragma GCC diagnostic pop
  return bytes;
}

// The bytes in the first `Count` members; 0 unless they are all such numbers.
template <typename Row, typename T, std::size_t Count, typename = void>
inline constexpr std::size_t kBytesInFirst = 0;
template <typename Row, typename T, std::size_t Count>
inline constexpr std::size_t kBytesInFirst<
    Row, T, Count,
    std::enable_if_t<
        probeMembers<Row, T>(std::make_index_sequence<Count>()) != 0>> =
    probeMembers<Row, T>(std::make_index_sequence<Count>());

// Whether such numbers fill the row. It bisects for how many there are.
template <
    typename Row, typename T, std::size_t Least = 0,
    std::size_t Most = sizeof(Row)>
constexpr bool isFilledWith()
{
  constexpr std::size_t kMiddle = (Least + Most + 1) / 2;
  if constexpr (!std::is_aggregate_v<Row>) {
    return isNumberOf<Row, T>();
  } else if constexpr (Least == Most) {
    return kBytesInFirst<Row, T, Least> == sizeof(Row);
  } else if constexpr (kBytesInFirst<Row, T, kMiddle> != 0) {
    return isFilledWith<Row, T, kMiddle, Most>();
  } else {
    return isFilledWith<Row, T, Least, kMiddle - 1>();
  }
}

}  // namespace triton_pipeline::detail
