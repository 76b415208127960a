#include "hosts/local/samples.h"

#include <cmath>
#include <cstring>

#include "core/text.h"
#include "core/types.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

// Calls use(T()) and is true, where `type` is a floating-point T.
template <typename Use>
bool ifReal(DataType type, Use use)
{
  const auto tryAs = [&](auto zero) {
    const bool matches = dataTypeOf<decltype(zero)>() == type;
    if (matches) {
      use(zero);
    }
    return matches;
  };
  return tryAs(Half()) || tryAs(BFloat16()) || tryAs(0.0F) || tryAs(0.0);
}

// SplitMix64, since <random> would add to every user's first build.
std::uint64_t nextRandom(std::uint64_t& state)
{
  std::uint64_t mixed = state += 0x9E3779B97F4A7C15U;
  mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9U;
  mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
  return mixed ^ (mixed >> 31U);
}

// Small values, which every type holds and which are safe as counts or indices.
Tensor randomTensor(const Port& port, const Shape& shape, std::uint64_t& state)
{
  const std::size_t count = product(shape).value_or(0);
  if (port.type == DataType::Bytes) {
    std::vector<std::string> words(count);
    for (std::string& word : words) {
      word = concat({"text", nextRandom(state) % 100});
    }
    return {port.name, std::move(words), shape};
  }
  const std::size_t size = sizeOf(port.type);
  const auto block = std::make_shared<const Block>(count * size, Place());
  for (std::size_t i = 0; i < count; ++i) {
    char* element = block->memory().bytes() + i * size;
    const std::uint64_t number = nextRandom(state);
    const std::uint64_t whole = number % (port.type == DataType::Bool ? 2 : 10);
    std::memcpy(element, &whole, size);
    ifReal(port.type, [&](auto real) {
      real = static_cast<float>(number % 1000) / 1000;
      std::memcpy(element, &real, sizeof(real));
    });
  }
  return tensorIn(block, port.name, port.type, shape);
}

template <typename T>
std::string realDifference(
    const Tensor& got, const Tensor& expected, double tolerance)
{
  const auto* a = static_cast<const T*>(got.data());
  const auto* b = static_cast<const T*>(expected.data());
  const std::size_t count = got.bytes() / sizeof(T);
  double largest = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double size = std::abs(static_cast<double>(b[i]));
    largest = std::isfinite(size) ? std::max(largest, size) : largest;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const auto x = static_cast<double>(a[i]);
    const auto y = static_cast<double>(b[i]);
    const bool close = x == y || std::abs(x - y) <= tolerance * largest;
    if (!close && !(std::isnan(x) && std::isnan(y))) {
      return concat(
          {"has ", Parameter("", x).text(), " in place of ",
           Parameter("", y).text(), " at element ", i});
    }
  }
  return "";
}

std::string difference(
    const Tensor& got, const Tensor& expected, double tolerance)
{
  if (got.shape() != expected.shape()) {
    return concat(
        {"has shape ", got.shape(), " in place of ", expected.shape()});
  }
  std::string found;
  const auto bytesOf = [](const Tensor& tensor) {
    return std::string_view(
        static_cast<const char*>(tensor.data()), tensor.bytes());
  };
  const bool real = ifReal(got.type(), [&](auto zero) {
    found = realDifference<decltype(zero)>(got, expected, tolerance);
  });
  return real || bytesOf(got) == bytesOf(expected) ? found : "has other values";
}

// Where the config fixes a named dim in one tensor, it holds for all.
std::int64_t extentFor(char name, const std::vector<Port>& ports)
{
  constexpr std::int64_t kOpenExtent = 4;
  for (const Port& port : ports) {
    const std::size_t d = port.dimNames.find(name);
    if (name != kUnnamed && d != std::string::npos && port.served[d] != -1) {
      return port.served[d];
    }
  }
  return kOpenExtent;
}

}  // namespace

Tensors randomTensors(const std::vector<Port>& ports, std::uint32_t seed)
{
  std::uint64_t state = seed;
  Tensors tensors;
  for (const Port& port : ports) {
    if (!port.forClients) {
      continue;
    }
    Shape shape;
    if (port.wireBatchDims() > 0) {
      shape.append(1);
    }
    const Shape dims = port.served.rank() == 0 ? Shape{1} : port.served;
    for (std::size_t d = 0; d < dims.rank(); ++d) {
      if (dims[d] != -1) {
        shape.append(dims[d]);
      } else if (port.flat) {
        shape.append(1 + (seed + 3) % 5);
      } else {
        shape.append(extentFor(
            port.dimNames.empty() ? kUnnamed : port.dimNames[d], ports));
      }
    }
    tensors.push_back(randomTensor(port, shape, state));
  }
  return tensors;
}

std::string firstDifference(
    const Result& got, const Result& expected, double tolerance)
{
  const auto errorOf = [](const Result& result) -> std::string {
    return result.error() ? result.error()->what() : "";
  };
  if (errorOf(got) != errorOf(expected)) {
    return concat(
        {"it has the error \"", errorOf(got), "\" in place of \"",
         errorOf(expected), "\""});
  }
  for (const Tensor& tensor : expected.tensors()) {
    const std::string found =
        got.has(tensor.name())
            ? difference(got.tensor(tensor.name()), tensor, tolerance)
            : "is missing";
    if (!found.empty()) {
      return concat({"output \"", tensor.name(), "\" ", found});
    }
  }
  return got.tensors().size() == expected.tensors().size()
             ? ""
             : "it has more outputs";
}

}  // namespace triton_pipeline::detail
