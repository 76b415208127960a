// Exceptions as values, and as the code and text that a client gets.
#pragma once

#include <triton_pipeline/errors.h>

#include <exception>
#include <string_view>

namespace triton_pipeline::detail {

// Runs `work` and gives what it threw, if anything.
template <typename Work>
std::exception_ptr attempt(Work&& work) noexcept
{
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

// Needs no heap, so it can report that memory has run out.
class Failure {
 public:
  explicit Failure(const std::exception_ptr& error) noexcept;

  ErrorCode code() const noexcept { return code_; }
  bool fatal() const noexcept { return fatal_; }

  // Valid UTF-8, and short enough for gRPC's 8 KiB of status metadata.
  const char* message() const noexcept { return message_; }

 private:
  void keep(std::string_view text) noexcept;

  ErrorCode code_ = ErrorCode::Internal;
  bool fatal_ = false;
  char message_[2048];
};

}  // namespace triton_pipeline::detail
