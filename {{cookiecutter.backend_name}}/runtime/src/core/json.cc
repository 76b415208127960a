#include "core/json.h"

#include <algorithm>
#include <charconv>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

constexpr std::uint32_t kStrayBytes = 0xDC00U;

void dumpString(std::string_view text, std::string& out)
{
  spellJsonString(text, [&out](std::string_view part) { out += part; });
}

}  // namespace

class Json::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Json document()
  {
    Json whole = value(0);
    skipBlanks();
    if (at_ != text_.size()) {
      expected("the end");
    }
    return whole;
  }

 private:
  static constexpr int kMaxDepth = 64;

  Json value(int depth)
  {
    if (depth > kMaxDepth) {
      expected("less nesting");
    }
    if (takeToken("{")) {
      return members(Kind::Object, "}", depth);
    }
    if (takeToken("[")) {
      return members(Kind::Array, "]", depth);
    }
    if (take("\"")) {
      return Json::string(restOfString());
    }
    for (const char* word : {"true", "false"}) {
      if (take(word)) {
        return {Kind::Bool, word};
      }
    }
    return take("null") ? Json() : number();
  }

  Json members(Kind kind, const char* closer, int depth)
  {
    Json container(kind);
    while (!takeToken(closer)) {
      if (!container.items_.empty()) {
        require(",");
      }
      if (kind == Kind::Object) {
        require("\"");
        container.keys_.push_back(restOfString());
        require(":");
      }
      container.items_.push_back(value(depth + 1));
    }
    return container;
  }

  Json number()
  {
    const std::size_t start = at_;
    take("-");
    digits();
    if (take(".")) {
      digits();
    }
    if (take("e") || take("E")) {
      if (!take("+")) {
        take("-");
      }
      digits();
    }
    return {Kind::Number, text_.substr(start, at_ - start)};
  }

  void digits()
  {
    const std::size_t start = at_;
    skipOver("0123456789");
    if (at_ == start) {
      expected("a value");
    }
  }

  std::string restOfString()
  {
    constexpr std::string_view kEscapes = "\"\\/bfnrt";
    std::string out;
    while (!take("\"")) {
      if (take("\\u")) {
        appendEscaped(out);
      } else if (take("\\")) {
        const std::size_t which = kEscapes.find(nextLetter());
        if (which == std::string_view::npos) {
          expected("a known escape");
        }
        out += "\"\\/\b\f\n\r\t"[which];
      } else {
        out += nextLetter();
      }
    }
    return out;
  }

  void appendEscaped(std::string& out)
  {
    const std::uint32_t first = fourHexDigits();
    if ((first & ~0x7FU) == (kStrayBytes | 0x80U)) {
      out += static_cast<char>(first - kStrayBytes);
    } else {
      appendUtf8(codePointFrom(first), out);
    }
  }

  std::uint32_t codePointFrom(std::uint32_t first)
  {
    if (first < 0xD800U || first > 0xDFFFU) {
      return first;
    }
    const std::uint32_t second = take("\\u") ? fourHexDigits() : 0;
    if (first > 0xDBFFU || second < 0xDC00U || second > 0xDFFFU) {
      expected("a whole surrogate pair");
    }
    return 0x10000U + ((first - 0xD800U) << 10U) + (second - 0xDC00U);
  }

  std::uint32_t fourHexDigits()
  {
    const char* first = text_.data() + at_;
    std::uint32_t unit = 0;
    if (text_.size() - at_ < 4 ||
        std::from_chars(first, first + 4, unit, 16).ptr != first + 4) {
      expected("four hex digits");
    }
    at_ += 4;
    return unit;
  }

  char nextLetter()
  {
    if (at_ == text_.size()) {
      expected("a closing quote");
    }
    return text_[at_++];
  }

  bool take(std::string_view word)
  {
    const bool found = text_.compare(at_, word.size(), word) == 0;
    at_ += found ? word.size() : 0;
    return found;
  }

  bool takeToken(std::string_view token)
  {
    skipBlanks();
    return take(token);
  }

  void require(const char* token)
  {
    if (!takeToken(token)) {
      expected(token);
    }
  }

  void skipBlanks() { skipOver(" \t\r\n"); }

  void skipOver(const char* letters)
  {
    at_ = std::min(text_.find_first_not_of(letters, at_), text_.size());
  }

  [[noreturn]] void expected(const char* what) const
  {
    raise({"invalid JSON at byte ", at_, ": expected ", what});
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

Json::Json() noexcept = default;
Json::Json(Kind kind, std::string_view text) : kind_(kind), text_(text) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept
{
  kind_ = other.kind_;
  text_.swap(other.text_);
  keys_.swap(other.keys_);
  items_.swap(other.items_);
  return *this;
}

Json Json::number(std::int64_t value)
{
  return {Kind::Number, concat({value})};
}

Json Json::boolean(bool value)
{
  return {Kind::Bool, value ? "true" : "false"};
}

Json Json::parse(std::string_view text)
{
  return Parser(text).document();
}

std::string Json::dump() const
{
  std::string out;
  dumpTo(out);
  return out;
}

void Json::dumpTo(std::string& out) const
{
  if (kind_ == Kind::String) {
    dumpString(text_, out);
    return;
  }
  if (kind_ != Kind::Array && kind_ != Kind::Object) {
    out += exists() ? text_.c_str() : "null";
    return;
  }
  out += kind_ == Kind::Array ? '[' : '{';
  for (std::size_t i = 0; i < items_.size(); ++i) {
    out += i == 0 ? "" : ",";
    if (kind_ == Kind::Object) {
      dumpString(keys_[i], out);
      out += ':';
    }
    items_[i].dumpTo(out);
  }
  out += kind_ == Kind::Array ? ']' : '}';
}

std::int64_t Json::integer(std::int64_t fallback) const
{
  if (!exists()) {
    return fallback;
  }
  std::int64_t value = 0;
  const char* end = text_.data() + text_.size();
  const auto read = std::from_chars(text_.data(), end, value);
  if (read.ptr != end || text_.empty()) {
    raise({"expected an integer, got ", dump()});
  }
  if (read.ec != std::errc()) {
    return text_[0] == '-' ? INT64_MIN : INT64_MAX;  // a uint64 field
  }
  return value;
}

const Json& Json::operator[](std::string_view key) const noexcept
{
  static const Json kNull;
  for (std::size_t i = keys_.size(); i-- > 0;) {
    if (keys_[i] == key) {
      return items_[i];
    }
  }
  return kNull;
}

Json& Json::push(Json item)
{
  kind_ = Kind::Array;
  keys_.clear();
  items_.push_back(std::move(item));
  return *this;
}

Json& Json::at(std::string_view key)
{
  kind_ = Kind::Object;
  for (std::size_t i = keys_.size(); i-- > 0;) {
    if (keys_[i] == key) {
      return items_[i];
    }
  }
  items_.resize(keys_.size() + 1);
  keys_.emplace_back(key);
  return items_.back() = Json();
}

Json& Json::set(std::string_view key, Json value)
{
  at(key) = std::move(value);
  return *this;
}

}  // namespace triton_pipeline::detail
