// Just enough JSON for Triton's model config and for request dumps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace triton_pipeline::detail {

// Gives `put` a JSON string in parts. A byte that is not UTF-8 travels as a
// lone surrogate, U+DC80 to U+DCFF, as in Python's surrogateescape. So the file
// is text, and reads back exactly.
template <typename Put>
void spellJsonString(std::string_view text, Put put)
{
  put("\"");
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    const std::size_t length = byte < 0x20U ? 0 : utf8Length(text);
    if (length == 0) {
      const std::string_view digits = "0123456789abcdef";
      put(byte < 0x20U ? "\\u00" : "\\udc");
      put(digits.substr(byte >> 4U, 1));
      put(digits.substr(byte & 0xFU, 1));
    } else {
      put(byte == '"' || byte == '\\' ? "\\" : "");
      put(text.substr(0, length));
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  put("\"");
}

class Json {
 public:
  enum class Kind { Null, Bool, Number, String, Array, Object };

  Json() noexcept;
  Json(Kind kind, std::string_view text = {});
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json string(std::string_view text) { return {Kind::String, text}; }
  static Json number(std::int64_t value);
  static Json boolean(bool value);

  // Throws with the offset of the fault. Bytes beyond ASCII pass unchecked.
  static Json parse(std::string_view text);
  std::string dump() const;

  Kind kind() const noexcept { return kind_; }
  bool exists() const noexcept { return kind_ != Kind::Null; }
  bool isTrue() const noexcept
  {
    // Protobuf's text format also spells it 1.
    return text_ == "true" ? kind_ == Kind::Bool
                           : text_ == "1" && kind_ == Kind::Number;
  }

  // A string's value, or a number or bool as it was written.
  const std::string& text() const noexcept { return text_; }

  // Triton writes some 64-bit integers as strings. Null gives `fallback`.
  std::int64_t integer(std::int64_t fallback = 0) const;

  // An array's elements, or an object's values in the order of keys().
  const std::vector<Json>& items() const noexcept { return items_; }
  const std::vector<std::string>& keys() const noexcept { return keys_; }

  // Null where there is no such member.
  const Json& operator[](std::string_view key) const noexcept;

  // These make this an array, or an object.
  Json& push(Json item);
  Json& at(std::string_view key);  // adds a null member if need be
  Json& set(std::string_view key, Json value);

 private:
  class Parser;
  void dumpTo(std::string& out) const;

  Kind kind_ = Kind::Null;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> items_;
};

}  // namespace triton_pipeline::detail
