#include "core/failure.h"

#include <cstring>
#include <new>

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
    keep("the pipeline threw something that is not a std::exception");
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
