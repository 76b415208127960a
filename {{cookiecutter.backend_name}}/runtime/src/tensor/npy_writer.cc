#include <algorithm>

#include "core/files.h"
#include "core/types.h"
#include "tensor/npy.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

std::vector<std::string_view> stringsOf(const Tensor& tensor)
{
  std::vector<std::string_view> strings;
  splitStrings(
      {static_cast<const char*>(tensor.data()), tensor.bytes()},
      product(tensor.shape()).value_or(0), tensor.name(), strings);
  return strings;
}

std::size_t widthOf(const std::vector<std::string_view>& strings)
{
  std::size_t width = 1;
  for (const std::string_view text : strings) {
    width = std::max(width, text.size());
  }
  return width;
}

std::string npyHeader(const Tensor& tensor, std::size_t width)
{
  const char kind[] = {infoOf(tensor.type()).numpyKind, '\0'};
  std::string dict = concat(
      {"{'descr': '<", kind, width, "', 'fortran_order': False, 'shape': ("});
  for (const std::int64_t extent : tensor.shape()) {
    dict += concat({extent, ","});
  }
  dict += ")}";
  constexpr std::size_t kAlignment = 64;
  const std::size_t fixed = kNpyMagic.size() + 5;  // version, length, newline
  dict.append(
      (kAlignment - (fixed + dict.size()) % kAlignment) % kAlignment, ' ');
  dict += '\n';
  const char versionAndLength[] = {
      1, 0, static_cast<char>(dict.size() & 0xFFU),
      static_cast<char>(dict.size() >> 8U)};
  return concat({kNpyMagic, std::string_view(versionAndLength, 4), dict});
}

void writeStrings(const Tensor& tensor, const std::string& path)
{
  const std::vector<std::string_view> strings = stringsOf(tensor);
  const std::string padding(widthOf(strings), '\0');
  FileWriter file(path);
  file.write(npyHeader(tensor, padding.size()));
  std::vector<std::uint32_t> lengths;
  bool endsInNul = false;
  for (const std::string_view text : strings) {
    file.write(text).write(std::string_view(padding).substr(text.size()));
    lengths.push_back(static_cast<std::uint32_t>(text.size()));
    endsInNul = endsInNul || (!text.empty() && text.back() == '\0');
  }
  file.close();
  if (endsInNul) {
    writeNpy({tensor.name(), std::move(lengths)}, path + kLengthsSuffix);
  } else {
    std::remove((path + kLengthsSuffix).c_str());  // an earlier run's
  }
}

}  // namespace

std::uint64_t npySize(const Tensor& tensor)
{
  constexpr std::uint64_t kHeaderAndLastBlock = 512 + 4096;
  if (tensor.type() != DataType::Bytes) {
    return kHeaderAndLastBlock + tensor.bytes();
  }
  const std::size_t each = widthOf(stringsOf(tensor)) + kPrefixBytes;
  return 2 * kHeaderAndLastBlock +
         product(tensor.shape(), each).value_or(INT64_MAX);
}

void writeNpy(const Tensor& tensor, const std::string& path)
{
  if (tensor.type() == DataType::Bytes) {
    writeStrings(tensor, path);
    return;
  }
  FileWriter(path)
      .write(npyHeader(tensor, sizeOf(tensor.type())))
      .write({static_cast<const char*>(tensor.data()), tensor.bytes()})
      .close();
}

}  // namespace triton_pipeline::detail
