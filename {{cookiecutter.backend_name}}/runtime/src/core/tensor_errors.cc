// The errors of rows and jagged lists, kept out of the pipeline's own build.
#include <triton_pipeline/jagged.h>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

std::string offsetsNamed(std::string_view tensor)
{
  return tensor.empty() ? "the offsets" : concat({"input \"", tensor, "\""});
}

}  // namespace

void throwPartialRow(
    const std::string& tensor, bool isInput, std::int64_t bytes,
    std::size_t rowBytes)
{
  raise(
      isInput ? ErrorCode::InvalidArgument : ErrorCode::Internal,
      {isInput ? "input" : "output", " \"", tensor, "\": ", bytes,
       " bytes do not divide into rows of ", rowBytes});
}

void throwBadOffsets(
    std::string_view tensor, std::size_t list, std::int64_t first,
    std::int64_t last, std::size_t values)
{
  refuse(
      {offsetsNamed(tensor), ": list ", list, " runs from ", first, " to ",
       last, "; offsets must not fall, and must lie from 0 to ", values,
       ", the number of values"});
}

void throwNoOffsets(std::string_view tensor)
{
  refuse(
      {offsetsNamed(tensor),
       ": n lists have n + 1 offsets, and there are none; send [0] for no "
       "lists"});
}

void throwOffsetTooLarge(const TensorSpec& offsets, std::size_t values)
{
  raise(
      {"output \"", offsets.name, "\": ", offsets.type,
       " cannot hold an offset of ", values, "; declare a wider type"});
}

}  // namespace triton_pipeline::detail
