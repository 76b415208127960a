#include "hosts/local/config_file.h"

#include <triton_pipeline/parameters.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/files.h"
#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

// The text does not show that these are lists where they have one element. A
// test holds them to Triton's schema.
constexpr std::string_view kRepeatedFields =
    " agents batch_input batch_output bool_false_true buckets control"
    " control_input cpu_execution_accelerator dim dims fp32_false_true"
    " gpu_execution_accelerator gpus graph_spec initial_state input"
    " instance_group int32_false_true metric_control model_warmup"
    " op_library_filename output preferred_batch_size profile resources"
    " secondary_devices shape source_input state step target_name versions ";

bool isMapEntry(const Json& value)
{
  return value["key"].exists();
}

void addField(Json& message, const std::string& name, Json value)
{
  Json& field = message.at(name);
  if (isMapEntry(value)) {
    field.set(value["key"].text(), value["value"]);
  } else if (
      kRepeatedFields.find(concat({" ", name, " "})) !=
      std::string_view::npos) {
    field.push(std::move(value));
  } else if (name == "data_type" && value.kind() == Json::Kind::Number) {
    field = Json::string(infoOf(static_cast<DataType>(value.integer())).config);
  } else {
    field = std::move(value);
  }
}

class TextParser {
 public:
  explicit TextParser(std::string_view text) : text_(text) {}

  Json message(char closer, int depth)
  {
    constexpr int kMaxDepth = 32;
    if (depth > kMaxDepth) {
      expected("less nesting");
    }
    Json fields(Json::Kind::Object);
    while (closer == kEnd ? !atEnd() : !take(closer)) {
      const std::string name = word("a field's name");
      take(':');
      if (take('[')) {
        for (bool first = true; !take(']'); first = false) {
          if (!first && !take(',')) {
            expected("a comma");
          }
          addField(fields, name, value(depth));
        }
      } else {
        addField(fields, name, value(depth));
      }
      if (!take(',')) {
        take(';');
      }
    }
    return fields;
  }

  static constexpr char kEnd = '\0';

 private:
  Json value(int depth)
  {
    if (take('{')) {
      return message('}', depth + 1);
    }
    if (take('<')) {
      return message('>', depth + 1);
    }
    if (!atQuote()) {
      const std::string sign = take('-') ? "-" : "";
      return scalar(sign + word("a value"));
    }
    std::string joined;
    while (atQuote()) {
      appendString(joined);
    }
    return Json::string(joined);
  }

  static Json scalar(const std::string& word)
  {
    for (const bool truth : {true, false}) {
      const std::string_view spellings =
          truth ? " true True t " : " false False f ";
      if (spellings.find(concat({" ", word, " "})) != std::string_view::npos) {
        return Json::boolean(truth);
      }
    }
    char* end = nullptr;
    const std::uint64_t whole = std::strtoull(word.c_str(), &end, 0);
    if (*end == '\0') {
      return word[0] == '-' ? Json::number(static_cast<std::int64_t>(whole))
                            : Json(Json::Kind::Number, concat({whole}));
    }
    if (word.find_first_of("-.0123456789") != 0) {
      return Json::string(word);  // an enum's name
    }
    const Parameter real("", word.substr(0, word.find_last_not_of("fF") + 1));
    return {Json::Kind::Number, Parameter("", real.as<double>()).text()};
  }

  void appendString(std::string& out)
  {
    const char quote = text_[at_++];
    for (char letter = nextInString(); letter != quote;
         letter = nextInString()) {
      if (letter == '\\') {
        appendEscape(out);
      } else {
        out += letter;
      }
    }
  }

  void appendEscape(std::string& out)
  {
    const char letter = nextInString();
    const std::size_t named = std::string_view("abfnrtv").find(letter);
    if (named != std::string_view::npos) {
      out += "\a\b\f\n\r\t\v"[named];
    } else if (letter == 'u' || letter == 'U') {
      appendUtf8(std::min(digits(16, letter == 'u' ? 4 : 8), 0x10FFFFU), out);
    } else if (letter == 'x' || letter == 'X') {
      out += static_cast<char>(digits(16, 2));
    } else if (letter >= '0' && letter <= '7') {
      --at_;
      out += static_cast<char>(digits(8, 3));
    } else {
      out += letter;
    }
  }

  std::uint32_t digits(int base, std::size_t most)
  {
    const std::string_view next = text_.substr(at_, most);
    const std::string run(next.substr(
        0, next.find_first_not_of(
               base == 8 ? "01234567" : "0123456789abcdefABCDEF")));
    at_ += run.size();
    return static_cast<std::uint32_t>(std::strtoul(run.c_str(), nullptr, base));
  }

  char nextInString()
  {
    if (at_ == text_.size() || text_[at_] == '\n') {
      expected("a closing quote");
    }
    return text_[at_++];
  }

  std::string word(const char* what)
  {
    atEnd();
    const std::size_t start = std::exchange(
        at_, std::min(
                 text_.size(), text_.find_first_not_of(
                                   "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQ"
                                   "RSTUVWXYZ0123456789_.+-",
                                   at_)));
    if (at_ == start) {
      expected(what);
    }
    return std::string(text_.substr(start, at_ - start));
  }

  // Skips blanks and comments first, as the two below do.
  bool atEnd()
  {
    for (;;) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n\v\f", at_), text_.size());
      if (at_ == text_.size() || text_[at_] != '#') {
        return at_ == text_.size();
      }
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
  }

  bool atQuote()
  {
    return !atEnd() && (text_[at_] == '"' || text_[at_] == '\'');
  }

  bool take(char letter)
  {
    const bool found = !atEnd() && text_[at_] == letter;
    at_ += found ? 1 : 0;
    return found;
  }

  [[noreturn]] void expected(const char* what) const
  {
    const std::string_view before = text_.substr(0, at_);
    const bool marked =
        at_ < 2 &&
        text_.find_first_of(std::string_view("\xEF\xFE\xFF\0", 4)) < 2;
    raise(
        {"line ", std::count(before.begin(), before.end(), '\n') + 1,
         ": expected ", what,
         marked ? "; save the file as UTF-8 with no byte-order mark, as Triton "
                  "needs"
                : ""});
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

Json parseConfigText(std::string_view text)
{
  if (text.find('\r') != std::string_view::npos &&
      text.find('\n') == std::string_view::npos) {
    raise({"its lines end in CR, so a comment would hide the rest; use LF"});
  }
  return TextParser(text).message(TextParser::kEnd, 0);
}

Json readConfigFile(const std::string& path)
{
  const std::string text = readFile(path);
  try {
    return parseConfigText(text);
  } catch (const Error& error) {
    raise({path, ", ", error.what()});
  }
}

}  // namespace triton_pipeline::detail
