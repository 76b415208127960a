// The models that tp::Client::local() runs. One thread does all of this.
#pragma once

#include <triton_pipeline/runner.h>

#include <thread>

#include "client/transport.h"

namespace triton_pipeline::detail {

class LocalModel;

class LocalRepository {
 public:
  // All clients of one folder share its models, so that a pipeline with globals
  // is started and ended once.
  static std::shared_ptr<LocalRepository> open(const std::string& folder);

  explicit LocalRepository(std::string folder);

  // A model also starts at its first call.
  void load(const ModelId& id) { model(id); }
  void unload(const std::string& name);

  void run(const ClientCall& call) noexcept;

 private:
  LocalModel& model(const ModelId& id);
  std::vector<Tensors> answerPipeline(
      const std::string& name, const Arguments& given);

  const std::string folder_;
  const std::vector<std::string> names_;
  const std::thread::id thread_ = std::this_thread::get_id();
  std::map<ModelId, std::shared_ptr<LocalModel>> models_;
};

}  // namespace triton_pipeline::detail
