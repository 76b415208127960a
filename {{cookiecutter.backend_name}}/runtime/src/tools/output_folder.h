// run_pipeline's output folder holds the last run's files, and no earlier ones.
// .saved.json lists what a run wrote, so that nothing else is ever deleted.
// `dev infer` keeps the same record.
#pragma once

#include <triton_pipeline/tensor.h>

#include "core/json.h"

namespace triton_pipeline::detail {

class OutputFolder {
 public:
  explicit OutputFolder(std::string path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  // Removes the files that were not committed.
  ~OutputFolder();

  // `name` is relative to the folder. These give the path that the file will
  // have; until commit(), it has a hidden name.
  std::string save(const std::string& name, const Tensor& tensor);
  std::string save(const std::string& name, const Json& document);

  // Puts the files in the place of the last run's, writes the record, and names
  // what could be mistaken for this run's.
  void commit();

 private:
  std::string claim(const std::string& name);
  void removeEarlierFiles() const;

  std::string path_;
  std::vector<std::string> saved_;
  std::vector<std::string> staged_;  // where each of saved_ lies meanwhile
};

// Throws if saving in `outputs` could replace or remove a file of `inputs`.
void refuseOverlap(const std::string& outputs, const std::string& inputs);

}  // namespace triton_pipeline::detail
