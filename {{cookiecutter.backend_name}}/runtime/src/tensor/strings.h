// BYTES on the wire: each element is a 4-byte length and then that many bytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace triton_pipeline::detail {

inline constexpr std::size_t kPrefixBytes = sizeof(std::uint32_t);

// Appends the `count` elements of `wire`, which must hold just those. Each
// length is read once, because a client can rewrite shared memory meanwhile.
void splitStrings(
    std::string_view wire, std::size_t count, std::string_view tensor,
    std::vector<std::string_view>& elements);

template <typename String>
std::size_t packedSize(const String* strings, std::size_t count)
{
  std::size_t size = 0;
  for (std::size_t i = 0; i < count; ++i) {
    if (strings[i].size() > UINT32_MAX) {
      raise({"a BYTES element holds less than 4 GiB"});
    }
    size += kPrefixBytes + strings[i].size();
  }
  return size;
}

template <typename String>
void packStrings(const String* strings, std::size_t count, char* wire)
{
  for (std::size_t i = 0; i < count; ++i) {
    const auto length = static_cast<std::uint32_t>(strings[i].size());
    std::memcpy(wire, &length, kPrefixBytes);
    wire += kPrefixBytes;
    wire += strings[i].copy(wire, length);
  }
}

}  // namespace triton_pipeline::detail
