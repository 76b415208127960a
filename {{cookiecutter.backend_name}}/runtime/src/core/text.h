// Building messages.
#pragma once

#include <triton_pipeline/errors.h>
#include <triton_pipeline/shape.h>
#include <triton_pipeline/types.h>

#include <initializer_list>
#include <string>
#include <string_view>

namespace triton_pipeline::detail {

// One piece of a message. It is formatted out of line, so that the many error
// paths stay small and quick to compile.
class Piece {
 public:
  Piece(const char* text) noexcept : text_(text) {}
  Piece(std::string_view text) noexcept : text_(text) {}
  Piece(const std::string& text) noexcept : text_(text) {}
  Piece(DataType type) noexcept : text_(nameOf(type)) {}
  Piece(const Shape& shape) noexcept : shape_(&shape) {}

  template <typename N, typename = std::enable_if_t<std::is_integral_v<N>>>
  Piece(N number) noexcept
      : number_(static_cast<std::uint64_t>(number)),
        kind_(std::is_signed_v<N> ? Kind::Signed : Kind::Unsigned)
  {
  }

  void appendTo(std::string& text) const;

  // Allocates nothing, and so gives nothing for a shape.
  using Digits = char[24];
  std::string_view view(Digits& digits) const noexcept;

 private:
  enum class Kind { Text, Signed, Unsigned };

  std::string_view text_;
  const Shape* shape_ = nullptr;
  std::uint64_t number_ = 0;
  Kind kind_ = Kind::Text;
};

using Pieces = std::initializer_list<Piece>;

std::string concat(Pieces pieces);

// Text in a fixed space, for where nothing may be allocated. Excess is cut off.
class FixedText {
 public:
  FixedText(Pieces pieces = {}) noexcept { add(pieces); }
  FixedText& add(Pieces pieces) noexcept;

  char* data() noexcept { return text_; }
  const char* c_str() const noexcept { return text_; }
  std::string_view view() const noexcept { return {text_, size_}; }

 private:
  std::size_t size_ = 0;
  char text_[4096] = {};
};

// Adds an item to a comma-separated list.
void addToList(std::string& list, Pieces item);

[[noreturn, gnu::cold]] void raise(ErrorCode code, Pieces message);

// The pipeline's or the deployment's fault.
[[noreturn, gnu::cold]] void raise(Pieces message);

// The client's fault.
[[noreturn, gnu::cold]] void refuse(Pieces message);

// The bytes in the valid UTF-8 character that starts `text`, or 0.
std::size_t utf8Length(std::string_view text) noexcept;

// Valid UTF-8 with no NUL: any other byte is spelt out, as in \xE9.
std::string asUtf8(std::string_view text);

// The same, with line breaks and other control characters spelt out too.
std::string asOneLine(std::string_view text);

void appendUtf8(std::uint32_t codePoint, std::string& text);

}  // namespace triton_pipeline::detail
