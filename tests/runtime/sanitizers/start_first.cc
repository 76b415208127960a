// Preloaded after a sanitizer's library, and initialized before all others.
#include <cstdlib>
#include <cstring>

namespace {

// getenv() does not work yet.
char* valueOf(const char* start, char** variables)
{
  const std::size_t length = std::strlen(start);
  for (; *variables != nullptr; ++variables) {
    if (std::strncmp(*variables, start, length) == 0) {
      return *variables + length;
    }
  }
  return nullptr;
}

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** variables)
{
  // Starts the sanitizer. Started later, from inside one of its libraries'
  // initializers, it makes Triton 2.51 hang at exit.
  std::free(std::malloc(1));

  // The server's children, a shell and Python, are not under test.
  char* preload = valueOf("LD_PRELOAD=", variables);
  if (preload != nullptr && valueOf("KEEP_PRELOAD=", variables) == nullptr) {
    *preload = '\0';
  }
}

}  // namespace
