// The server's log. Each call streams its arguments into one line.
#pragma once

#include <sstream>
#include <string>

namespace triton_pipeline {

// Numbered as on Triton's C interface.
enum class LogLevel { Info, Warning, Error, Verbose };

namespace detail {
class LoadedModel;
}

class Log {
 public:
  explicit Log(const detail::LoadedModel& model) : model_(&model) {}

  bool enabled(LogLevel level) const noexcept;

  template <typename... Parts>
  void write(LogLevel level, const Parts&... parts) const
  {
    if (enabled(level)) {
      std::ostringstream line;
      (line << ... << parts);
      writeLine(level, line.str());
    }
  }

  template <typename... Parts>
  void verbose(const Parts&... parts) const
  {
    write(LogLevel::Verbose, parts...);
  }
  template <typename... Parts>
  void info(const Parts&... parts) const
  {
    write(LogLevel::Info, parts...);
  }
  template <typename... Parts>
  void warning(const Parts&... parts) const
  {
    write(LogLevel::Warning, parts...);
  }
  template <typename... Parts>
  void error(const Parts&... parts) const
  {
    write(LogLevel::Error, parts...);
  }

 private:
  void writeLine(LogLevel level, const std::string& line) const noexcept;

  const detail::LoadedModel* model_;
};

}  // namespace triton_pipeline
