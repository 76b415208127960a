#include "tools/output_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/failure.h"
#include "core/files.h"
#include "core/text.h"
#include "tensor/npy.h"

namespace triton_pipeline::detail {
namespace {

constexpr const char* kRecord = "/.saved.json";

// Ours lie in the folder, or in one of its own that is no link.
bool staysInside(const std::string& folder, const std::string& name)
{
  const std::size_t slash = name.find('/');
  const std::string top = name.substr(0, slash);
  struct stat status{};
  return slash == std::string::npos ||
         (slash == name.rfind('/') && !top.empty() && top != ".." &&
          lstat(concat({folder, "/", top}).c_str(), &status) == 0 &&
          S_ISDIR(status.st_mode));
}

bool looksLikeOutput(const std::string& name)
{
  return (name.size() > 4 && name.compare(name.size() - 4, 4, ".npy") == 0) ||
         name.find_first_not_of("0123456789") == std::string::npos;
}

}  // namespace

OutputFolder::OutputFolder(std::string path) : path_(std::move(path))
{
  makeFolders(path_);
  // With no readable record nothing is known to be ours, and close() says so.
  attempt([this] { removeEarlierFiles(); });
}

void OutputFolder::removeEarlierFiles() const
{
  const Json record = Json::parse(readFile(path_ + kRecord));
  for (const Json& name : record["files"].items()) {
    if (record["format"].integer() == 1 && staysInside(path_, name.text())) {
      const std::string file = concat({path_, "/", name.text()});
      unlink(file.c_str());
      if (file.rfind('/') > path_.size()) {
        rmdir(file.substr(0, file.rfind('/')).c_str());
      }
    }
  }
}

std::string OutputFolder::claim(const std::string& name)
{
  saved_.push_back(name);
  std::string file = concat({path_, "/", name});
  makeFolders(file.substr(0, file.rfind('/')));
  return file;
}

std::string OutputFolder::save(const std::string& name, const Tensor& tensor)
{
  std::string file = claim(name);
  writeNpy(tensor, file);
  if (tensor.type() == DataType::Bytes && fileExists(file + kLengthsSuffix)) {
    saved_.push_back(name + kLengthsSuffix);
  }
  return file;
}

std::string OutputFolder::save(const std::string& name, const Json& document)
{
  std::string file = claim(name);
  writeFile(file, document.dump() + "\n");
  return file;
}

void OutputFolder::close()
{
  Json files(Json::Kind::Array);
  std::vector<std::string> tops;
  for (const std::string& name : saved_) {
    files.push(Json::string(name));
    tops.push_back(name.substr(0, name.find('/')));
  }
  Json record;
  record.set("format", Json::number(1)).set("files", std::move(files));
  writeFile(path_ + kRecord, record.dump() + "\n");

  std::sort(tops.begin(), tops.end());
  std::string others;
  for (const std::string& name : listFolder(path_)) {
    if (looksLikeOutput(name) &&
        !std::binary_search(tops.begin(), tops.end(), name)) {
      addToList(others, {name});
    }
  }
  if (!others.empty()) {
    std::fprintf(
        stderr, "note: %s also holds %s, not from this run\n", path_.c_str(),
        others.c_str());
  }
}

}  // namespace triton_pipeline::detail
