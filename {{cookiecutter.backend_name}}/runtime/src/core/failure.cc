#include "core/failure.h"

#include <cxxabi.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <typeinfo>

#include "core/text.h"

namespace triton_pipeline::detail {

Failure::Failure(const std::exception_ptr& error) noexcept
{
  try {
    std::rethrow_exception(error);
  } catch (const Error& thrown) {
    code_ = thrown.code();
    fatal_ = dynamic_cast<const Fatal*>(&thrown) != nullptr;
    keep(thrown.what());
  } catch (const std::bad_alloc&) {
    keep("out of memory");
  } catch (const std::exception& thrown) {
    keep(thrown.what());
  } catch (const std::string& thrown) {
    keep(thrown);
  } catch (const char* thrown) {
    keep(thrown != nullptr ? thrown : "");
  } catch (...) {
    // Several physics libraries have error classes of their own.
    const std::type_info* type = abi::__cxa_current_exception_type();
    const char* mangled = type != nullptr ? type->name() : "?";
    char* readable = abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr);
    char text[512];
    std::snprintf(
        text, sizeof(text),
        "the pipeline threw %.300s, which is not a std::exception; catch it "
        "and throw tp::Error to pass its message on",
        readable != nullptr ? readable : mangled);
    std::free(readable);
    keep(text);
  }
}

void Failure::keep(std::string_view text) noexcept
{
  if (text.empty()) {
    // A gRPC stream takes an empty message for success.
    text = "the pipeline failed with an empty message";
  }
  constexpr std::size_t kRoom = sizeof(message_) - sizeof("wxyz...");
  std::size_t used = 0;
  while (!text.empty() && used <= kRoom) {
    const std::size_t length = text[0] == '\0' ? 0 : utf8Length(text);
    const std::string_view next = length == 0 ? "?" : text.substr(0, length);
    used += next.copy(message_ + used, next.size());
    text.remove_prefix(next.size());
  }
  const char* ending = text.empty() ? "" : "...";
  std::memcpy(message_ + used, ending, std::strlen(ending) + 1);
}

}  // namespace triton_pipeline::detail
