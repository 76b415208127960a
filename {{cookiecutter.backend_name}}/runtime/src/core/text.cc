#include "core/text.h"

#include <charconv>

namespace triton_pipeline::detail {
namespace {

std::string speltOut(std::string_view text, bool controlsToo)
{
  std::string out;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const bool control = (byte < 0x20U && byte != '\t') || byte == 0x7FU;
    const std::size_t length =
        byte == 0 || (control && controlsToo) ? 0 : utf8Length(text);
    if (length > 0) {
      out += text.substr(0, length);
    } else if (byte == '\n') {
      out += "\\n";
    } else {
      const char* digits = "0123456789ABCDEF";
      out += {'\\', 'x', digits[byte >> 4U], digits[byte & 0xFU]};
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return out;
}

}  // namespace

std::string_view Piece::view(Digits& digits) const noexcept
{
  if (kind_ == Kind::Text) {
    return text_;
  }
  char* last = digits + sizeof(digits);
  const char* end =
      kind_ == Kind::Signed
          ? std::to_chars(digits, last, static_cast<std::int64_t>(number_)).ptr
          : std::to_chars(digits, last, number_).ptr;
  return {digits, static_cast<std::size_t>(end - digits)};
}

void Piece::appendTo(std::string& text) const
{
  Digits digits;
  text += shape_ != nullptr ? std::string_view(shape_->str()) : view(digits);
}

FixedText& FixedText::add(Pieces pieces) noexcept
{
  for (const Piece& piece : pieces) {
    Piece::Digits digits;
    size_ += piece.view(digits).copy(text_ + size_, sizeof(text_) - 1 - size_);
  }
  return *this;
}

std::string concat(Pieces pieces)
{
  std::string text;
  for (const Piece& piece : pieces) {
    piece.appendTo(text);
  }
  return text;
}

void addToList(std::string& list, Pieces item)
{
  list += list.empty() ? "" : ", ";
  list += concat(item);
}

void raise(ErrorCode code, Pieces message)
{
  throw Error(code, concat(message));
}

void raise(Pieces message)
{
  raise(ErrorCode::Internal, message);
}

void refuse(Pieces message)
{
  throw InvalidArgument(concat(message));
}

std::size_t utf8Length(std::string_view text) noexcept
{
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80U) {
    return 1;
  }
  const std::size_t length = lead < 0xE0U ? 2 : (lead < 0xF0U ? 3 : 4);
  if (lead < 0xC2U || lead > 0xF4U || text.size() < length) {
    return 0;
  }
  std::uint32_t point = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0U) != 0x80U) {
      return 0;
    }
    point = (point << 6U) | (next & 0x3FU);
  }
  constexpr std::uint32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xD800U && point <= 0xDFFFU;
  return point >= kLeast[length] && point <= 0x10FFFFU && !surrogate ? length
                                                                     : 0;
}

std::string asUtf8(std::string_view text)
{
  return speltOut(text, false);
}

std::string asOneLine(std::string_view text)
{
  return speltOut(text, true);
}

void appendUtf8(std::uint32_t codePoint, std::string& text)
{
  constexpr std::uint32_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  std::uint32_t following = 0;
  for (const std::uint32_t least : {0x80U, 0x800U, 0x10000U}) {
    following += codePoint >= least ? 1 : 0;
  }
  text += static_cast<char>(kLeads[following] | (codePoint >> (6 * following)));
  while (following-- > 0) {
    text += static_cast<char>(0x80U | ((codePoint >> (6 * following)) & 0x3FU));
  }
}

}  // namespace triton_pipeline::detail
