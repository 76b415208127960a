// Preloaded after a sanitizer's library, and initialized before all others.
#include <cstdlib>
#include <cstring>

namespace {

[[gnu::constructor]] void start(int /*argc*/, char** /*argv*/, char** variables)
{
  // Starts the sanitizer. Started later, from inside one of its libraries'
  // initializers, it makes Triton 2.51 hang at exit.
  std::free(std::malloc(1));

  // The server's children, a shell and Python, are not under test.
  constexpr char kPreload[] = "LD_PRELOAD=";
  for (; *variables != nullptr; ++variables) {
    if (std::strncmp(*variables, kPreload, sizeof(kPreload) - 1) == 0) {
      (*variables)[sizeof(kPreload) - 1] = '\0';
    }
  }
}

}  // namespace
