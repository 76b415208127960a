// Preloaded, it makes listing a dump named request-slow last until the file
// "done" is in it, as a folder of very many dumps would.
#include <dirent.h>
#include <dlfcn.h>
#include <unistd.h>

#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" DIR* opendir(const char* path)
{
  const std::string name = path;
  for (int tries = 0;
       tries < 10'000 && name.find("request-slow") != std::string::npos &&
       access((name + "/done").c_str(), F_OK) != 0;
       ++tries) {
    usleep(10'000);
  }
  return reinterpret_cast<decltype(&opendir)>(dlsym(RTLD_NEXT, "opendir"))(
      path);
}
