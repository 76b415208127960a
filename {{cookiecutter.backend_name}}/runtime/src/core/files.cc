#include "core/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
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
  if (isFolder(path)) {
    return;
  }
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
  const int cause = errno;
  const bool full = cause == ENOSPC || cause == EDQUOT;
  raise(
      full ? ErrorCode::Unavailable : ErrorCode::Internal,
      {"cannot ", doing, " ", path, ": ",
       std::generic_category().message(cause)});
}

void writeFile(const std::string& path, std::string_view bytes)
{
  if (!FileWriter(path.c_str()).write({bytes}).close()) {
    raiseFileError("write", path);
  }
}

bool writeAll(int file, std::string_view bytes) noexcept
{
  while (!bytes.empty()) {
    const ssize_t written = ::write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    bytes.remove_prefix(written < 0 ? 0 : static_cast<std::size_t>(written));
  }
  return true;
}

FileWriter::FileWriter(const char* path) noexcept
    : file_(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)),
      error_(file_ < 0 ? errno : 0)
{
}

FileWriter::~FileWriter()
{
  if (file_ >= 0) {
    ::close(file_);
  }
}

FileWriter& FileWriter::write(Pieces pieces) noexcept
{
  for (const Piece& piece : pieces) {
    Piece::Digits digits;
    const std::string_view bytes = piece.view(digits);
    if (bytes.size() > sizeof(buffer_) - used_) {
      flush({buffer_, std::exchange(used_, 0)});
    }
    if (bytes.size() > sizeof(buffer_)) {
      flush(bytes);
    } else {
      used_ += bytes.copy(buffer_ + used_, bytes.size());
    }
  }
  return *this;
}

void FileWriter::flush(std::string_view bytes) noexcept
{
  if (error_ == 0 && !writeAll(file_, bytes)) {
    error_ = errno;
  }
}

bool FileWriter::close() noexcept
{
  flush({buffer_, std::exchange(used_, 0)});
  if (file_ >= 0 && ::close(std::exchange(file_, -1)) != 0 && error_ == 0) {
    error_ = errno;
  }
  errno = error_;
  return error_ == 0;
}

}  // namespace triton_pipeline::detail
