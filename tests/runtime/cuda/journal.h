// How a preloaded library and a test talk: through files in PRELOAD_FOLDER.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace journal {

inline std::string pathOf(const std::string& name)
{
  const char* folder = std::getenv("PRELOAD_FOLDER");
  return folder != nullptr ? folder + ("/" + name) : "";
}

// One line, in one write, so that threads do not interleave.
template <typename... Values>
void note(const char* format, Values... values)
{
  static const int file = open(
      pathOf("journal").c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC,
      0600);
  char line[1024];
  std::snprintf(line, sizeof(line), format, values...);
  dprintf(file, "%s\n", line);
}

// The error that the test wants from this call, or 0. One that is written with
// a plus sign lasts.
inline int takeFailure(const char* call)
{
  const std::string path = pathOf(std::string("fail-") + call);
  char text[16] = {};
  const bool taken = readlink(path.c_str(), text, sizeof(text) - 1) > 0 &&
                     (text[0] == '+' || unlink(path.c_str()) == 0);
  return taken ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
}

}  // namespace journal
