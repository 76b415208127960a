#include "properties.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "core/files.h"
#include "core/json.h"
#include "tensor/npy.h"
#include "tensor/strings.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

void require(bool holds, const char* property)
{
  if (!holds) {
    std::fprintf(stderr, "broken property: %s\n", property);
    std::abort();
  }
}

// A parser may refuse with a tp::Error. Any other exception ends the program.
template <typename Parse>
auto unlessRefused(Parse parse) -> std::optional<decltype(parse())>
{
  try {
    return parse();
  } catch (const Error& error) {
    require(error.what()[0] != '\0', "a refusal has a reason");
    return std::nullopt;
  }
}

bool same(const Json& left, const Json& right)
{
  unlessRefused([&] { return left.integer(); });
  return left.kind() == right.kind() && left.text() == right.text() &&
         left.keys() == right.keys() &&
         std::equal(
             left.items().begin(), left.items().end(), right.items().begin(),
             right.items().end(), same);
}

std::optional<std::string> rewrittenJson(std::string_view input)
{
  const auto value = unlessRefused([&] { return Json::parse(input); });
  if (!value) {
    return std::nullopt;
  }
  std::string text = value->dump();
  require(same(*value, Json::parse(text)), "dumped JSON parses to the same");
  return text;
}

// The first byte is the number of elements.
std::optional<std::string> rewrittenBytes(std::string_view input)
{
  if (input.empty()) {
    return std::nullopt;
  }
  const std::size_t count = static_cast<unsigned char>(input[0]);
  std::vector<std::string_view> elements;
  if (!unlessRefused([&] {
        splitStrings(input.substr(1), count, "X", elements);
        return true;
      })) {
    return std::nullopt;
  }
  require(elements.size() == count, "as many elements as the shape has");
  std::string wire(1 + packedSize(elements.data(), count), input[0]);
  packStrings(elements.data(), count, &wire[1]);
  require(wire == input, "packing undoes splitting");
  return wire;
}

std::string_view dataOf(const Tensor& tensor)
{
  return {static_cast<const char*>(tensor.data()), tensor.bytes()};
}

// A second magic string starts the .lengths file.
std::optional<std::string> rewrittenNpy(std::string_view input)
{
  const auto tensor = unlessRefused([&] {
    const std::size_t second = input.find(kNpyMagic, 1);
    if (second == std::string_view::npos) {
      return parseNpy("X", input);
    }
    const Tensor lengths = parseNpy("X", input.substr(second));
    return parseNpy("X", input.substr(0, second), &lengths);
  });
  if (!tensor) {
    return std::nullopt;
  }
  const std::string path = "round_trip.npy";
  writeNpy(*tensor, path);
  const Tensor again = readNpy("X", path);
  require(
      again.type() == tensor->type() && again.shape() == tensor->shape() &&
          dataOf(again) == dataOf(*tensor),
      "a written .npy reads as the same");
  std::string file = readFile(path);
  const Memory whole = memoryOf(*tensor);
  require(
      file.size() <= npySize({tensor->type(), tensor->shape(), &whole, 1}),
      "npySize is an upper bound");
  std::remove((path + kLengthsSuffix).c_str());
  std::remove(path.c_str());
  return file;
}

}  // namespace
}  // namespace triton_pipeline::detail

std::optional<std::string> rewritten(std::string_view input)
{
  using namespace triton_pipeline::detail;
  static const char* const chosen = std::getenv("PARSER");
  const std::string_view parser = chosen != nullptr ? chosen : "";
  if (parser == "json") {
    return rewrittenJson(input);
  }
  if (parser == "bytes") {
    return rewrittenBytes(input);
  }
  if (parser == "protocol") {
    return believesWorker(input) ? std::optional(std::string(input))
                                 : std::nullopt;
  }
  require(parser == "npy", "$PARSER is json, bytes, npy or protocol");
  return rewrittenNpy(input);
}
