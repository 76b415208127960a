// Files and folders, with errors that name the path. <filesystem> would add a
// second to every user's first build.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace triton_pipeline::detail {

bool fileExists(const std::string& path) noexcept;
bool isFolder(const std::string& path) noexcept;
std::string readFile(const std::string& path);

// Names, without "." and "..". Empty where the folder cannot be read.
std::vector<std::string> listFolder(const std::string& path);
void makeFolders(const std::string& path);

// Says why the last system call failed; as Unavailable for a full disk.
[[noreturn]] void raiseFileError(const char* doing, const std::string& path);

void writeFile(const std::string& path, std::string_view bytes);

// False, with errno set, where it could not write them all.
bool writeAll(int file, std::string_view bytes) noexcept;

// Allocates nothing and takes no lock, so a signal handler can use it.
class FileWriter {
 public:
  explicit FileWriter(const char* path) noexcept;
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  FileWriter& write(Pieces pieces) noexcept;

  // False, with errno set, where any step failed.
  bool close() noexcept;

 private:
  void flush(std::string_view bytes) noexcept;

  int file_;
  int error_;
  std::size_t used_ = 0;
  char buffer_[4096];
};

}  // namespace triton_pipeline::detail
