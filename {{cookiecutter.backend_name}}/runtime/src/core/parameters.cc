#include <triton_pipeline/parameters.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>
#include <locale>
#include <optional>
#include <sstream>

#include "core/text.h"

namespace triton_pipeline {
namespace {

std::string trimmed(const std::string& text)
{
  const char* blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  return first == std::string::npos
             ? ""
             : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

[[noreturn]] void unparsable(
    const Parameter& parameter, const std::string& expected)
{
  detail::refuse(
      {"parameter \"", parameter.key(), "\": expected ", expected, ", got \"",
       parameter.text(), "\""});
}

template <typename N>
N wholeNumber(const Parameter& parameter, N least, N most)
{
  const std::string text = trimmed(parameter.text());
  const char* end = text.data() + text.size();
  const bool plus = text.size() > 1 && text[0] == '+' && text[1] != '-';
  N value = 0;
  const auto read = std::from_chars(text.data() + (plus ? 1 : 0), end, value);
  if (read.ec != std::errc() || read.ptr != end || value < least ||
      value > most) {
    unparsable(
        parameter, detail::concat({"an integer from ", least, " to ", most}));
  }
  return value;
}

// Another model in the server may have set a locale with a decimal comma.
std::optional<double> realNumber(const std::string& text)
{
  static const locale_t kPlain = newlocale(LC_NUMERIC_MASK, "C", nullptr);
  char* end = nullptr;
  errno = 0;
  const double value = strtod_l(text.c_str(), &end, kPlain);
  const bool overflowed = errno == ERANGE && std::isinf(value);
  if (text.empty() || end != text.data() + text.size() || overflowed) {
    return std::nullopt;
  }
  return value;
}

}  // namespace

std::string Parameter::format(double value)
{
  std::ostringstream text;
  text.exceptions(std::ios::badbit);
  text.imbue(std::locale::classic());
  for (const int digits : {15, 17}) {
    text.str("");
    text.precision(digits);
    text << value;
    if (realNumber(text.str()) == value) {
      break;
    }
  }
  return text.str();
}

bool Parameter::toBool() const
{
  std::string word = trimmed(text_);
  for (char& letter : word) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  if (word == "true" || word == "1" || word == "yes" || word == "on") {
    return true;
  }
  if (word == "false" || word == "0" || word == "no" || word == "off") {
    return false;
  }
  unparsable(*this, "true or false");
}

double Parameter::toDouble(double largest) const
{
  const std::optional<double> value = realNumber(trimmed(text_));
  if (!value) {
    unparsable(*this, "a number such as 0.5 or 1e-3");
  }
  if (std::isfinite(*value) && std::abs(*value) > largest) {
    unparsable(*this, "a number no larger than " + format(largest));
  }
  return *value;
}

std::int64_t Parameter::toSigned(std::int64_t least, std::int64_t most) const
{
  return wholeNumber(*this, least, most);
}

std::uint64_t Parameter::toUnsigned(std::uint64_t most) const
{
  return wholeNumber<std::uint64_t>(*this, 0, most);
}

const Parameter* detail::findIn(
    const Parameters& parameters, std::string_view key) noexcept
{
  const Parameter* last = nullptr;
  for (const Parameter& parameter : parameters) {
    last = parameter.key() == key ? &parameter : last;
  }
  return last;
}

}  // namespace triton_pipeline
