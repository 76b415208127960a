#include "hosts/triton/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

std::string_view fileNameOf(std::string_view path)
{
  return path.substr(path.rfind('/') + 1);
}

// An object's notes hold its build id, a hash that the linker makes of it.
bool isBuildOf(const dl_phdr_info& loaded, const std::string& path)
{
  for (std::size_t i = 0; i < loaded.dlpi_phnum; ++i) {
    const auto& segment = loaded.dlpi_phdr[i];
    if (segment.p_type != PT_NOTE) {
      continue;
    }
    std::string onDisk(segment.p_filesz, '\0');
    const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) {
      return true;  // a download that Triton has deleted again
    }
    const ssize_t size = pread(
        file, onDisk.data(), onDisk.size(),
        static_cast<off_t>(segment.p_offset));
    close(file);
    const std::uintptr_t address = loaded.dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number
    const auto* mapped = reinterpret_cast<const char*>(address);
    if (size < 0 || onDisk != std::string_view(mapped, onDisk.size())) {
      return false;
    }
  }
  return true;
}

}  // namespace

const char* libraryPath() noexcept
{
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&libraryWarnings), &own);
  return own.dli_fname != nullptr ? own.dli_fname : "";
}

std::vector<std::string> libraryWarnings(const std::string& folder)
{
  const std::string_view ownPath = libraryPath();
  const std::string path = concat({folder, "/", fileNameOf(ownPath)});
  std::vector<std::string> warnings;
  std::string copies;
  forEachLoadedObject([&](const dl_phdr_info& object) {
    const std::string_view name = object.dlpi_name;
    if (name != ownPath && fileNameOf(name) == fileNameOf(ownPath)) {
      addToList(copies, {name});
    } else if (name == ownPath && !isBuildOf(object, path)) {
      warnings.push_back(concat(
          {path,
           " has been rebuilt, but Triton never reloads a library, so the old "
           "code still answers; restart the server, or put the new library in "
           "a new version folder of the model"}));
    }
  });
  if (!copies.empty()) {
    warnings.push_back(concat(
        {"this server has two copies of the backend, each with its own statics "
         "and tp::Scope::Process objects: ",
         ownPath, " and ", copies,
         "; to share them, make the files links to one (cp -a keeps that), or "
         "keep the only one in the server's backends folder"}));
  }
  return warnings;
}

bool serverHasNamespaces()
{
  std::FILE* file = std::fopen("/proc/self/cmdline", "re");
  bool enabled = false;
  bool valueFollows = false;
  char* word = nullptr;
  std::size_t room = 0;
  while (file != nullptr && getdelim(&word, &room, '\0', file) > 0) {
    // Triton takes any unambiguous start of an option's name.
    const std::string_view text = word;
    const bool isOption = text.substr(0, 9) == "--model-n";
    const std::size_t equals =
        isOption ? text.find('=') : std::string_view::npos;
    if (valueFollows || equals != std::string_view::npos) {
      const char* value = word + (valueFollows ? 0 : equals + 1);
      enabled = strcasecmp(value, "true") == 0 ||
                strcasecmp(value, "on") == 0 || strcasecmp(value, "1") == 0;
    }
    valueFollows = isOption && equals == std::string_view::npos;
  }
  std::free(word);
  if (file != nullptr) {
    std::fclose(file);
  }
  return enabled;
}

}  // namespace triton_pipeline::detail
