// Files and folders, with errors that name the path. <filesystem> would add a
// second to every user's first build.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace triton_pipeline::detail {

bool fileExists(const std::string& path) noexcept;
bool isFolder(const std::string& path) noexcept;
std::string readFile(const std::string& path);

// Names, without "." and "..". Empty where the folder cannot be read.
std::vector<std::string> listFolder(const std::string& path);
void makeFolders(const std::string& path);

// Says why the last system call failed.
[[noreturn]] void raiseFileError(const char* doing, const std::string& path);

class FileWriter {
 public:
  explicit FileWriter(std::string path);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  FileWriter& write(std::string_view bytes);
  void close();

 private:
  std::string path_;
  std::FILE* file_;
};

}  // namespace triton_pipeline::detail
