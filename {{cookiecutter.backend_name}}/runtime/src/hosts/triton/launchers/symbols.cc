#include "hosts/triton/launchers/symbols.h"

#include <dlfcn.h>
#include <triton_pipeline/log.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "core/text.h"
#include "hosts/triton/bridge.h"
#include "hosts/triton/process.h"

// The linker sends this library's calls of dlopen to the second.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* __real_dlopen(const char* path, int flags);
extern "C" void* __wrap_dlopen(const char* path, int flags);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace triton_pipeline::detail {

extern const bool kExportsNames;  // the build writes it

namespace {

// One function of each interpreter whose extensions do not link its library.
constexpr const char* kInterpreters[] = {
    "Py_Initialize", "lua_newstate", "perl_alloc", "ruby_init", "jl_init"};

constexpr const char* kKeepApart =
    "; build one of them with ISOLATION process, or serve them apart";

// For a library that stays loaded, so the handle is never closed.
void* reopen(const char* path, int scope = RTLD_LOCAL) noexcept
{
  return __real_dlopen(path, RTLD_LAZY | RTLD_NOLOAD | scope);
}

const link_map* loadedAs(const char* path) noexcept
{
  link_map* library = nullptr;
  if (void* handle = reopen(path)) {
    dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library));
    dlclose(handle);
  }
  return library;
}

template <typename T>
const T* objectAt(std::uintptr_t address)
{
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives a number
  return reinterpret_cast<const T*>(address);
}

std::uintptr_t dynamicValue(const link_map& library, std::int64_t tag)
{
  const auto* entry = library.l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) {
    ++entry;
  }
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

// The loader has made the address absolute on most architectures.
template <typename T>
const T* dynamicTable(const link_map& library, std::int64_t tag)
{
  const std::uintptr_t at = dynamicValue(library, tag);
  return objectAt<T>(at < library.l_addr ? library.l_addr + at : at);
}

using Libraries = std::vector<const link_map*>;

bool isListed(const link_map* library, const Libraries& all)
{
  return std::find(all.begin(), all.end(), library) != all.end();
}

// The library at `path`, and then all that it needs.
Libraries withNeeds(const char* path)
{
  Libraries all;
  const auto add = [&](const char* name) {
    const link_map* found = loadedAs(name);
    if (found != nullptr && !isListed(found, all)) {
      all.push_back(found);
    }
  };
  add(path);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (const auto* entry = all[i]->l_ld; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED) {
        add(dynamicTable<char>(*all[i], DT_STRTAB) + entry->d_un.d_val);
      }
    }
  }
  return all;
}

// The first symbol that `library` has the loader look up, for which
// `matches(name, where its address is kept)`. Null if there is none.
template <typename Matches>
const char* findImport(const link_map& library, Matches matches)
{
  const auto* symbols = dynamicTable<Elf64_Sym>(library, DT_SYMTAB);
  const char* names = dynamicTable<char>(library, DT_STRTAB);
  for (const auto& [table, size] :
       {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
    const auto* use = dynamicTable<Elf64_Rela>(library, table);
    const auto* end = use + (dynamicValue(library, size) / sizeof(*use));
    for (; use != end; ++use) {
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(use->r_info)];
      if (ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL &&
          ELF64_ST_TYPE(symbol.st_info) != STT_TLS &&
          matches(names + symbol.st_name, library.l_addr + use->r_offset)) {
        return names + symbol.st_name;
      }
    }
  }
  return nullptr;
}

bool opensPlugins(const link_map* library)
{
  return findImport(*library, [](const char* name, std::uintptr_t /*slot*/) {
           return std::strcmp(name, "dlopen") == 0;
         }) != nullptr;
}

void report(LogLevel level, Pieces message) noexcept
{
  succeeded(TRITONSERVER_LogMessage(
      static_cast<TRITONSERVER_LogLevel>(level), "pipeline", 0,
      FixedText(message).c_str()));
}

// With every library that it links.
void showThisLibrary() noexcept
{
  reopen(libraryPath(), RTLD_GLOBAL);
  Dl_info first{};
  void* entry = dlsym(RTLD_DEFAULT, "TRITONBACKEND_ModelInitialize");
  if (dladdr(entry, &first) != 0 &&
      std::strcmp(first.dli_fname, libraryPath()) != 0) {
    report(
        LogLevel::Warning,
        {"the plugins of ", libraryPath(), " also see ", first.dli_fname,
         ", which wins where both have a name", kKeepApart});
  }
}

bool contains(const dl_phdr_info& object, std::uintptr_t address)
{
  return std::any_of(
      object.dlpi_phdr, object.dlpi_phdr + object.dlpi_phnum,
      [&](const auto& segment) {
        return segment.p_type == PT_LOAD &&
               address - object.dlpi_addr - segment.p_vaddr < segment.p_memsz;
      });
}

bool isBackend(const dl_phdr_info& object)
{
  return std::strstr(object.dlpi_name, "/libtriton_") != nullptr;
}

// The libraries that only other backends link, and not the one at `path`.
Libraries librariesOfOthers(const char* path)
{
  std::vector<std::string> backends;
  forEachLoadedObject([&](const dl_phdr_info& object) {
    if (isBackend(object)) {
      backends.emplace_back(object.dlpi_name);
    }
  });
  Libraries others;
  for (const std::string& backend : backends) {
    const Libraries theirs = withNeeds(backend.c_str());
    if (isListed(loadedAs(libraryPath()), theirs)) {
      continue;  // ours
    }
    const Libraries ours = withNeeds(libraryPath());
    const Libraries its = withNeeds(path);
    std::copy_if(
        theirs.begin(), theirs.end(), std::back_inserter(others),
        [&](const link_map* each) {
          return !isListed(each, ours) && !isListed(each, its);
        });
  }
  return others;
}

// `path` is this library's or a plugin's.
void requireNoCodeOfOthers(const char* path)
{
  const Libraries others = librariesOfOthers(path);
  const link_map* user = loadedAs(path);
  bool afterTheServers = false;  // anyone may use those, preloaded ones too
  forEachLoadedObject([&](const dl_phdr_info& object) {
    afterTheServers |= isBackend(object);
    const auto isThis = [&](const link_map* library) {
      return library->l_addr == object.dlpi_addr;
    };
    const auto leadsHere = [&](const char* /*name*/, std::uintptr_t slot) {
      std::uintptr_t address = 0;
      std::memcpy(&address, objectAt<char>(slot), sizeof(address));
      return contains(object, address);
    };
    if (user != nullptr && afterTheServers &&
        std::any_of(others.begin(), others.end(), isThis)) {
      if (const char* name = findImport(*user, leadsHere)) {
        raise(
            {path, " would get ", name, " from ", object.dlpi_name,
             ", which another backend shows to its plugins", kKeepApart});
      }
    }
  });
}

void* openPlugin(const char* path, int flags) noexcept
{
  // Bound at once, since a symbol that is missed later ends the process.
  // NOLINTNEXTLINE(bugprone-signed-bitwise): dlopen's flags are an int
  const int now = (flags & ~RTLD_LAZY) | RTLD_NOW;
  void* plugin = __real_dlopen(path, now);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps it for each thread
  const char* error = plugin == nullptr ? dlerror() : nullptr;
  if (error != nullptr && std::strstr(error, "undefined symbol") != nullptr) {
    showThisLibrary();
    plugin = __real_dlopen(path, now);
  }
  if (plugin == nullptr) {
    return __real_dlopen(path, flags);
  }
  if (const auto clash = attempt([&] { requireNoCodeOfOthers(path); })) {
    report(LogLevel::Error, {Failure(clash).message()});
    dlclose(plugin);
    // A failing call is the only way to give dlerror a text.
    return __real_dlopen(
        "/the plugin would run another backend's code; see the server's log",
        now);
  }
  return plugin;
}

}  // namespace

void showSymbolsToPlugins()
{
  for (const char* function : kInterpreters) {
    Dl_info interpreter{};
    if (dladdr(dlsym(reopen(libraryPath()), function), &interpreter) != 0) {
      reopen(interpreter.dli_fname, RTLD_GLOBAL);
    }
  }
  if (kExportsNames) {
    const Libraries own = withNeeds(libraryPath());
    if (!own.empty() && std::any_of(own.begin() + 1, own.end(), opensPlugins)) {
      showThisLibrary();
    }
  }
}

std::vector<std::string> ownLibraries()
{
  const Libraries ofServer = withNeeds(nullptr);
  std::vector<std::string> paths;
  for (const link_map* library : withNeeds(libraryPath())) {
    if (!isListed(library, ofServer)) {
      paths.emplace_back(library->l_name);
    }
  }
  return paths;
}

void requireOwnSymbols()
{
  requireNoCodeOfOthers(libraryPath());
}

}  // namespace triton_pipeline::detail

void* __wrap_dlopen(const char* path, int flags)
{
  // NOLINTNEXTLINE(bugprone-signed-bitwise): dlopen's flags are an int
  return path == nullptr || (flags & RTLD_NOLOAD) != 0
             ? __real_dlopen(path, flags)
             : triton_pipeline::detail::openPlugin(path, flags);
}
