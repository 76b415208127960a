// What a pipeline throws. Any other exception reaches the client as INTERNAL.
#pragma once

#include <stdexcept>
#include <string>

namespace triton_pipeline {

// Numbered as on Triton's C interface.
enum class ErrorCode {
  Unknown,
  Internal,
  NotFound,
  InvalidArgument,
  Unavailable,
  Unsupported,
  AlreadyExists,
  Cancelled,
};

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message)
      : Error(ErrorCode::Internal, message)
  {
  }
  Error(ErrorCode code, const std::string& message)
      : std::runtime_error(message), code_(code)
  {
  }

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

// The client's fault.
class InvalidArgument : public Error {
 public:
  explicit InvalidArgument(const std::string& message)
      : Error(ErrorCode::InvalidArgument, message)
  {
  }
};

// The instance is beyond repair. Its worker is replaced; with isolation=none it
// reports unready and refuses further work.
class Fatal : public Error {
 public:
  explicit Fatal(const std::string& message) : Error(message) {}
};

// The work needs a GPU, and there is none to use.
class NoGpu : public Error {
 public:
  explicit NoGpu(const std::string& message)
      : Error(ErrorCode::Unavailable, message)
  {
  }
};

}  // namespace triton_pipeline
