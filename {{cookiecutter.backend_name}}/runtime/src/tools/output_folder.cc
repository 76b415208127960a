#include "tools/output_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "core/failure.h"
#include "core/files.h"
#include "core/text.h"
#include "tensor/npy.h"

namespace triton_pipeline::detail {
namespace {

constexpr const char* kRecord = ".saved.json";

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

// With a slash at its end. Empty where there is no such file.
std::string realPath(const std::string& path)
{
  char real[PATH_MAX];
  return realpath(path.c_str(), real) == nullptr ? "" : concat({real, "/"});
}

}  // namespace

void refuseOverlap(const std::string& outputs, const std::string& inputs)
{
  const std::string folder = realPath(outputs);
  for (const std::string& name : listFolder(inputs)) {
    const std::string input = concat({inputs, "/", name});
    const bool isInside =
        realPath(inputs).rfind(folder, 0) == 0 ||
        (!isFolder(input) && realPath(input).rfind(folder, 0) == 0);
    if (!folder.empty() && isInside) {
      raise({outputs, " holds the input ", input, "; save elsewhere with -o"});
    }
  }
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path))
{
  makeFolders(path_);
}

OutputFolder::~OutputFolder()
{
  for (const std::string& file : staged_) {
    unlink(file.c_str());
  }
}

void OutputFolder::removeEarlierFiles() const
{
  const Json record = Json::parse(readFile(concat({path_, "/", kRecord})));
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
  staged_.push_back(concat({path_, "/.saving-", getpid(), "-", saved_.size()}));
  saved_.push_back(name);
  return staged_.back();
}

std::string OutputFolder::save(const std::string& name, const Tensor& tensor)
{
  const std::string file = claim(name);
  writeNpy(tensor, file);
  if (fileExists(file + kLengthsSuffix)) {
    staged_.push_back(file + kLengthsSuffix);
    saved_.push_back(name + kLengthsSuffix);
  }
  return concat({path_, "/", name});
}

std::string OutputFolder::save(const std::string& name, const Json& document)
{
  writeFile(claim(name), document.dump() + "\n");
  return concat({path_, "/", name});
}

void OutputFolder::commit()
{
  Json files(Json::Kind::Array);
  std::vector<std::string> tops;
  for (const std::string& name : saved_) {
    files.push(Json::string(name));
    tops.push_back(name.substr(0, name.find('/')));
  }
  Json record;
  record.set("format", Json::number(1)).set("files", std::move(files));
  writeFile(claim(kRecord), record.dump() + "\n");

  // With no readable record nothing is known to be ours, and the note says so.
  attempt([this] { removeEarlierFiles(); });
  for (std::size_t i = 0; i < saved_.size(); ++i) {
    const std::string file = concat({path_, "/", saved_[i]});
    makeFolders(file.substr(0, file.rfind('/')));
    unlink((file + kLengthsSuffix).c_str());  // an earlier answer's
    if (std::rename(staged_[i].c_str(), file.c_str()) != 0) {
      raiseFileError("write", file);
    }
  }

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
