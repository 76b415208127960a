#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/files.h"
#include "core/types.h"
#include "tensor/npy.h"
#include "tensor/strings.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

class PieceReader {
 public:
  explicit PieceReader(const TensorPieces& tensor)
      : next_(tensor.pieces), end_(tensor.pieces + tensor.count)
  {
  }

  // Gives `use` the next `size` bytes in parts. False where they run out.
  template <typename Use>
  bool take(std::size_t size, Use use)
  {
    while (size > 0 && (!rest_.empty() || next_ != end_)) {
      if (rest_.empty()) {
        rest_ = {next_->bytes(), next_->size};
        ++next_;
        continue;
      }
      const std::string_view part = rest_.substr(0, size);
      use(part);
      rest_.remove_prefix(part.size());
      size -= part.size();
    }
    return size == 0;
  }

 private:
  const Memory* next_;
  const Memory* end_;
  std::string_view rest_;
};

// Calls onPart for each string's bytes, and then onEnd with its length.
template <typename OnPart, typename OnEnd>
bool forEachString(const TensorPieces& tensor, OnPart onPart, OnEnd onEnd)
{
  PieceReader reader(tensor);
  for (std::size_t left = product(tensor.shape).value_or(0); left > 0; --left) {
    std::uint32_t length = 0;
    char* to = reinterpret_cast<char*>(&length);
    const auto keep = [&to](std::string_view part) {
      to += part.copy(to, part.size());
    };
    if (!reader.take(kPrefixBytes, keep) || !reader.take(length, onPart)) {
      errno = EILSEQ;
      return false;
    }
    onEnd(length);
  }
  return true;
}

struct StringLayout {
  bool valid = false;
  std::size_t width = 1;
  bool endsInNul = false;
};

StringLayout layoutOf(const TensorPieces& tensor)
{
  StringLayout layout;
  char last = 1;
  layout.valid = forEachString(
      tensor, [&](std::string_view part) { last = part.back(); },
      [&](std::size_t length) {
        layout.width = std::max(layout.width, length);
        layout.endsInNul = layout.endsInNul || last == '\0';
      });
  return layout;
}

void writeHeader(
    FileWriter& file, DataType type, std::size_t width, const Shape& shape)
{
  const char kind[] = {infoOf(type).numpyKind, '\0'};
  FixedText dict(
      {"{'descr': '<", kind, width, "', 'fortran_order': False, 'shape': ("});
  for (const std::int64_t extent : shape) {
    dict.add({extent, ","});
  }
  dict.add({")}"});
  constexpr std::size_t kAlignment = 64;
  const std::size_t fixed = kNpyMagic.size() + 5;  // version, length, newline
  while ((fixed + dict.view().size()) % kAlignment != 0) {
    dict.add({" "});
  }
  const std::size_t size = dict.add({"\n"}).view().size();
  const char versionAndLength[] = {
      1, 0, static_cast<char>(size & 0xFFU), static_cast<char>(size >> 8U)};
  file.write({kNpyMagic, std::string_view(versionAndLength, 4), dict.view()});
}

bool writeLengths(const TensorPieces& tensor, const char* path)
{
  FileWriter file(path);
  writeHeader(
      file, DataType::UInt32, kPrefixBytes,
      {product(tensor.shape).value_or(0)});
  const auto write = [&file](const std::uint32_t length) {
    file.write({std::string_view(
        reinterpret_cast<const char*>(&length), kPrefixBytes)});
  };
  return forEachString(
             tensor, [](std::string_view /*part*/) {}, write) &&
         file.close();
}

bool writeStrings(const TensorPieces& tensor, const char* path)
{
  const StringLayout layout = layoutOf(tensor);
  if (!layout.valid) {
    return false;
  }
  const FixedText lengths({path, kLengthsSuffix});
  unlink(lengths.c_str());  // an earlier run's
  FileWriter file(path);
  writeHeader(file, tensor.type, layout.width, tensor.shape);
  const auto pad = [&](std::size_t length) {
    static constexpr char kZeros[256] = {};
    for (; length < layout.width; length += sizeof(kZeros)) {
      file.write({std::string_view(
          kZeros, std::min(sizeof(kZeros), layout.width - length))});
    }
  };
  return forEachString(
             tensor, [&](std::string_view part) { file.write({part}); }, pad) &&
         file.close() &&
         (!layout.endsInNul || writeLengths(tensor, lengths.c_str()));
}

}  // namespace

std::uint64_t npySize(const TensorPieces& tensor) noexcept
{
  constexpr std::uint64_t kHeaderAndLastBlock = 512 + 4096;
  const bool strings = tensor.type == DataType::Bytes;
  const std::size_t each =
      strings ? layoutOf(tensor).width + kPrefixBytes : sizeOf(tensor.type);
  return (strings ? 2 : 1) * kHeaderAndLastBlock +
         product(tensor.shape, each).value_or(INT64_MAX);
}

bool writeNpy(const TensorPieces& tensor, const char* path) noexcept
{
  if (tensor.type == DataType::Bytes) {
    return writeStrings(tensor, path);
  }
  FileWriter file(path);
  writeHeader(file, tensor.type, sizeOf(tensor.type), tensor.shape);
  PieceReader(tensor).take(
      SIZE_MAX, [&](std::string_view part) { file.write({part}); });
  return file.close();
}

void writeNpy(const Tensor& tensor, const std::string& path)
{
  const Memory whole = memoryOf(tensor);
  if (!writeNpy({tensor.type(), tensor.shape(), &whole, 1}, path.c_str())) {
    raiseFileError("write", path);
  }
}

}  // namespace triton_pipeline::detail
