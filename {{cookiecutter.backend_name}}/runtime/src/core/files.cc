#include "core/files.h"

#include <dirent.h>
#include <sys/stat.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "core/text.h"

namespace triton_pipeline::detail {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
};

}  // namespace

bool fileExists(const std::string& path) noexcept
{
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

bool isFolder(const std::string& path) noexcept
{
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

std::string readFile(const std::string& path)
{
  const std::unique_ptr<std::FILE, Closer> file(
      std::fopen(path.c_str(), "rbe"));
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    raiseFileError("read", path);
  }
  std::string bytes(static_cast<std::size_t>(status.st_size), '\0');
  if (std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size()) {
    raiseFileError("read", path);
  }
  return bytes;
}

std::vector<std::string> listFolder(const std::string& path)
{
  std::vector<std::string> names;
  const std::unique_ptr<DIR, Closer> folder(opendir(path.c_str()));
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  return names;
}

void makeFolders(const std::string& path)
{
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (mkdir(folder.c_str(), 0777) != 0) {
      const int cause = errno;
      if (!isFolder(folder)) {
        errno = cause;
        raiseFileError("make the folder", folder);
      }
    }
  }
}

void raiseFileError(const char* doing, const std::string& path)
{
  const std::string why = std::generic_category().message(errno);
  raise({"cannot ", doing, " ", path, ": ", why});
}

FileWriter::FileWriter(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "wbe"))
{
  if (file_ == nullptr) {
    raiseFileError("write", path_);
  }
}

FileWriter::~FileWriter()
{
  if (file_ != nullptr) {
    std::fclose(file_);
  }
}

FileWriter& FileWriter::write(std::string_view bytes)
{
  if (!bytes.empty() &&
      std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) {
    raiseFileError("write", path_);
  }
  return *this;
}

void FileWriter::close()
{
  if (std::fclose(std::exchange(file_, nullptr)) != 0) {
    raiseFileError("write", path_);
  }
}

}  // namespace triton_pipeline::detail
