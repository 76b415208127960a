#include "client/header/names.h"

#include <cctype>
#include <cstdio>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

// C++20's keywords, and the lower-case macros of GCC and the C library.
constexpr std::string_view kReservedWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch "
    "char char8_t char16_t char32_t class co_await co_return co_yield compl "
    "concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern "
    "false float for friend goto if inline int long mutable namespace new "
    "noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw "
    "true try typedef typeid typename typeof union unsigned using virtual void "
    "volatile wchar_t while xor xor_eq final override import module assert "
    "errno i386 linux offsetof stderr stdin stdout unix std tp triton_pipeline "
    "main ";

std::string distinct(
    std::string name, const char* ending, std::set<std::string>& taken)
{
  if (kReservedWords.find(concat({" ", name, " "})) != std::string_view::npos) {
    name += ending;
  }
  std::string free = name;
  for (int number = 2; !taken.insert(free).second; ++number) {
    free = concat({name, std::isdigit(name.back()) != 0 ? "v" : "", number});
  }
  return free;
}

}  // namespace

std::string memberName(std::string_view tensor, std::set<std::string>& taken)
{
  const auto at = [tensor](std::size_t i) {
    return i < tensor.size() ? static_cast<unsigned char>(tensor[i]) : 0;
  };
  std::string name;
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    const bool startsWord =
        std::isalpha(at(i - 1)) == 0 ||
        (std::isupper(at(i)) != 0 &&
         (std::islower(at(i - 1)) != 0 || std::islower(at(i + 1)) != 0));
    if (name.empty() && std::isdigit(at(i)) != 0) {
      name = "tensor";
    }
    if (std::isalnum(at(i)) != 0) {
      name += static_cast<char>(
          startsWord && !name.empty() ? std::toupper(at(i))
                                      : std::tolower(at(i)));
    }
  }
  return distinct(name.empty() ? "tensor" : name, "Tensor", taken);
}

std::string namespaceName(std::string_view model, std::set<std::string>& taken)
{
  std::string name;
  for (const unsigned char letter : model) {
    if (name.empty() && std::isalpha(letter) == 0) {
      name = "model_";
    }
    name += std::isalnum(letter) != 0 ? static_cast<char>(letter) : '_';
  }
  return distinct(name, "_model", taken);
}

std::string literalOf(std::string_view text)
{
  std::string literal = "\"";
  for (const unsigned char letter : text) {
    // A question mark could start a trigraph.
    const bool plain = std::isprint(letter) != 0 && letter != '"' &&
                       letter != '\\' && letter != '?';
    char spelling[8];
    std::snprintf(spelling, sizeof(spelling), plain ? "%c" : "\\%03o", letter);
    literal += spelling;
  }
  return literal + "\"";
}

}  // namespace triton_pipeline::detail
