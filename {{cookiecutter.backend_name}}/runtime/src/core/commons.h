// A server may hold several backends, each with a copy of this runtime. What
// exists once in a process, such as a signal's handler, they must share.
#pragma once

namespace triton_pipeline::detail {

// Gives the first table that any copy offered under `key`. A table holds only C
// functions and lasts for ever; one of another layout needs another key.
const void* commonTable(const char* key, const void* own) noexcept;

template <typename Table>
const Table& common(const char* key, const Table& own) noexcept
{
  return *static_cast<const Table*>(commonTable(key, &own));
}

}  // namespace triton_pipeline::detail
