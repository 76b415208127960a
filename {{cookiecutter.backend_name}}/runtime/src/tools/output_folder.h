// run_pipeline's output folder holds the last run's files, and no earlier ones.
// .saved.json lists what a run wrote, so that nothing else is ever deleted.
// `dev infer` keeps the same record.
#pragma once

#include <triton_pipeline/tensor.h>

#include "core/json.h"

namespace triton_pipeline::detail {

class OutputFolder {
 public:
  // Removes what the last run saved there.
  explicit OutputFolder(std::string path);

  // `name` is relative to the folder. These give the file's path.
  std::string save(const std::string& name, const Tensor& tensor);
  std::string save(const std::string& name, const Json& document);

  // Writes the record, and names what could be mistaken for this run's.
  void close();

 private:
  std::string claim(const std::string& name);
  void removeEarlierFiles() const;

  std::string path_;
  std::vector<std::string> saved_;
};

}  // namespace triton_pipeline::detail
