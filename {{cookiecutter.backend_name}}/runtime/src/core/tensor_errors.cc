// The errors of views, rows and jagged lists, kept out of the pipeline's own
// build.
#include <triton_pipeline/jagged.h>

#include <cstdio>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

std::string offsetsNamed(const char* tensor)
{
  return tensor == nullptr ? "the offsets" : concat({"input \"", tensor, "\""});
}

}  // namespace

void throwOutOfBounds(const char* tensor, std::size_t index, std::size_t extent)
{
  raise(
      {tensor != nullptr ? concat({"tensor \"", tensor, "\": "}) : "", "index ",
       static_cast<std::int64_t>(index), " is out of bounds for an extent of ",
       extent});
}

void throwNotOnHost()
{
  raise({TP_NOT_ON_THE_HOST});
}

void throwDoesNotFit(const char* output, DataType type, long double number)
{
  char digits[40];
  std::snprintf(digits, sizeof(digits), "%.20Lg", number);
  raise(
      {output != nullptr ? concat({"output \"", output, "\""}) : "an output",
       " is ", type, ", which cannot hold ", digits,
       "; declare a wider type, or cast the number"});
}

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
    const char* tensor, std::size_t list, std::int64_t first, std::int64_t last,
    std::size_t values)
{
  refuse(
      {offsetsNamed(tensor), ": list ", list, " runs from ", first, " to ",
       last, "; offsets must not fall, and must lie from 0 to ", values,
       ", the number of values"});
}

void throwNoOffsets(const char* tensor)
{
  refuse(
      {offsetsNamed(tensor),
       ": n lists have n + 1 offsets, and there are none; send [0] for no "
       "lists"});
}

}  // namespace triton_pipeline::detail
