#include <algorithm>
#include <charconv>
#include <cstring>

#include "core/failure.h"
#include "core/files.h"
#include "core/text.h"
#include "core/types.h"
#include "tensor/npy.h"
#include "tensor/tensors.h"

namespace triton_pipeline::detail {
namespace {

struct NpyLayout {
  DataType type = DataType::Bytes;
  bool unicode = false;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::size_t itemSize = 0;
  Shape shape;
};

std::string_view withoutLeading(std::string_view text, const char* letters)
{
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// What follows a key in the header, which is a Python dict.
std::string_view afterKey(std::string_view header, std::string_view key)
{
  const std::size_t at = header.find(key);
  if (at == std::string_view::npos) {
    raise({"its header has no '", key, "'"});
  }
  return withoutLeading(header.substr(at + key.size()), "'\": ");
}

template <typename N>
N takeNumber(std::string_view& text, const char* role)
{
  N value = 0;
  const auto read =
      std::from_chars(text.data(), text.data() + text.size(), value);
  if (read.ec != std::errc()) {
    raise({"its header has no valid ", role});
  }
  text.remove_prefix(static_cast<std::size_t>(read.ptr - text.data()));
  return value;
}

void readDescr(std::string_view text, NpyLayout& layout)
{
  if (text.substr(0, 1) == "[") {
    raise({"it holds a structured array; save each field as its own input"});
  }
  const std::string_view descr = text.substr(0, text.find_first_of("'\""));
  layout.bigEndian = descr.substr(0, 1) == ">";
  text = withoutLeading(descr, "<>|=");
  const char kind = text.empty() ? '?' : text[0];
  if (kind == 'O') {
    raise({"it holds pickled Python objects; save array.astype('S') instead"});
  }
  text.remove_prefix(text.empty() ? 0 : 1);
  const std::size_t size = takeNumber<std::uint32_t>(text, "dtype");
  layout.unicode = kind == 'U';
  layout.itemSize = layout.unicode ? 4 * size : size;
  if ((kind == 'S' || kind == 'U') && size > 0) {
    return;
  }
  for (const TypeInfo& info : kTypes) {
    if (info.numpyKind == kind && info.size == size && size > 0) {
      layout.type = info.type;
      return;
    }
  }
  raise({"its dtype '", descr, "' is none of Triton's types"});
}

void readShape(std::string_view text, Shape& shape)
{
  // Python 2 wrote an L after some integers.
  for (text = withoutLeading(text, "( "); text.substr(0, 1) != ")";
       text = withoutLeading(text, "L, ")) {
    shape.append(takeNumber<std::int64_t>(text, "shape"));
  }
  if (shape.rank() == 0) {
    shape.append(1);
  }
}

// Leaves the data in `file`.
NpyLayout takeHeader(std::string_view& file)
{
  if (file.substr(0, 2) == "PK") {
    raise({"it is an .npz archive; unzip it into the folder"});
  }
  if (file.substr(0, kNpyMagic.size()) != kNpyMagic || file.size() < 12) {
    raise({"it is not an .npy file; write one with numpy.save"});
  }
  const int version = static_cast<unsigned char>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    raise({"it has format version ", version, "; 1 to 3 can be read"});
  }
  file.remove_prefix(kNpyMagic.size() + 2);
  const std::size_t lengthBytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, file.data(), lengthBytes);
  file.remove_prefix(lengthBytes);
  if (length > file.size()) {
    raise({"it is cut short inside its header"});
  }
  const std::string_view header = file.substr(0, length);
  file.remove_prefix(length);

  NpyLayout layout;
  readDescr(afterKey(header, "descr"), layout);
  layout.fortranOrder =
      afterKey(header, "fortran_order").substr(0, 4) == "True";
  readShape(afterKey(header, "shape"), layout.shape);
  return layout;
}

void copyToRowMajor(std::string_view data, const NpyLayout& layout, char* to)
{
  if (!layout.fortranOrder) {
    data.copy(to, data.size());
    return;
  }
  const std::size_t size = layout.itemSize;
  for (std::size_t from = 0; from < data.size() / size; ++from) {
    std::size_t rest = from;
    std::size_t flat = 0;
    for (const std::int64_t each : layout.shape) {
      const auto extent = static_cast<std::size_t>(each);
      flat = flat * extent + rest % extent;
      rest /= extent;
    }
    data.copy(to + flat * size, size, from * size);
  }
}

std::string fromUtf32(std::string_view item)
{
  std::string text;
  for (std::size_t at = 0; at < item.size(); at += 4) {
    std::uint32_t point = 0;
    std::memcpy(&point, item.data() + at, 4);
    if (point > 0x10FFFFU) {
      raise({"it holds a character that is not Unicode"});
    }
    appendUtf8(point, text);
  }
  return text;
}

std::vector<std::string> unpadded(
    const Memory& items, const NpyLayout& layout, const Tensor* lengths)
{
  std::vector<std::string> strings(items.size / layout.itemSize);
  View<const std::uint32_t, 1> exact;
  if (lengths != nullptr) {
    exact = lengths->view<std::uint32_t, 1>();
  }
  for (std::size_t i = 0; i < strings.size(); ++i) {
    const std::string_view item(
        items.bytes() + i * layout.itemSize, layout.itemSize);
    std::string& text = strings[i];
    text = layout.unicode ? fromUtf32(item) : std::string(item);
    if (lengths == nullptr) {
      text.resize(text.find_last_not_of('\0') + 1);
    } else if (exact.size() == strings.size() && exact(i) <= text.size()) {
      text.resize(exact(i));
    } else {
      raise({"the ", kLengthsSuffix, " file beside it is another array's"});
    }
  }
  return strings;
}

}  // namespace

Tensor parseNpy(
    std::string_view name, std::string_view file, const Tensor* lengths)
{
  const NpyLayout layout = takeHeader(file);
  const std::optional<std::size_t> size =
      product(layout.shape, layout.itemSize);
  if (size && *size < file.size() &&
      file.substr(*size, kNpyMagic.size()) == kNpyMagic) {
    raise({"it holds several arrays; save each in a file of its own"});
  }
  if (size != file.size()) {
    raise(
        {"its ", file.size(), " bytes of data do not make shape ", layout.shape,
         size > file.size() ? "; it is cut short" : ""});
  }
  const auto block = std::make_shared<const Block>(file.size(), Place());
  const Memory& items = block->memory();
  copyToRowMajor(file, layout, items.bytes());

  const std::size_t word = layout.unicode ? 4 : sizeOf(layout.type);
  if (layout.bigEndian && word > 1) {
    for (std::size_t at = 0; at < items.size; at += word) {
      std::reverse(items.bytes() + at, items.bytes() + at + word);
    }
  }
  if (layout.type == DataType::Bytes) {
    return {name, unpadded(items, layout, lengths), layout.shape};
  }
  return tensorIn(block, name, layout.type, layout.shape);
}

Tensor readNpy(std::string_view name, const std::string& path)
{
  const std::string file = readFile(path);
  std::optional<Tensor> lengths;
  if (fileExists(path + kLengthsSuffix)) {
    lengths = readNpy(name, path + kLengthsSuffix);
  }
  try {
    return parseNpy(name, file, lengths ? &*lengths : nullptr);
  } catch (const Error& error) {
    raise({path, ": ", error.what()});
  }
}

}  // namespace triton_pipeline::detail
