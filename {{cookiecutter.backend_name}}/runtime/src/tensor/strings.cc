#include "tensor/strings.h"

namespace triton_pipeline::detail {

void splitStrings(
    std::string_view wire, std::size_t count, std::string_view tensor,
    std::vector<std::string_view>& elements)
{
  for (std::size_t i = 0; i < count; ++i) {
    if (wire.size() < kPrefixBytes) {
      refuse(
          {"tensor \"", tensor, "\": its shape needs ", count,
           " BYTES elements, but the data ends after ", i});
    }
    std::uint32_t length = 0;
    std::memcpy(&length, wire.data(), kPrefixBytes);
    wire.remove_prefix(kPrefixBytes);
    if (length > wire.size()) {
      refuse(
          {"tensor \"", tensor, "\": the length prefix of BYTES element ", i,
           " says ", length, " bytes, but only ", wire.size(), " follow"});
    }
    elements.push_back(wire.substr(0, length));
    wire.remove_prefix(length);
  }
  if (!wire.empty()) {
    refuse(
        {"tensor \"", tensor, "\": ", wire.size(), " bytes are left after the ",
         count, " BYTES elements of its shape"});
  }
}

}  // namespace triton_pipeline::detail
