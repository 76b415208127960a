// The pipelines in this library, and the tensors that each declares.
#pragma once

#include <triton_pipeline/registration.h>

#include <memory>
#include <string_view>
#include <vector>

#include "core/json.h"

namespace triton_pipeline::detail {

inline constexpr std::size_t kMaxTensors = 1024;
inline constexpr std::size_t kMaxNameBytes = 255;

// A declared tensor, with what the config adds to it.
struct Port : TensorSpec {
  std::size_t index = 0;
  Shape served;      // as Triton hands it over, without the batch dim
  Shape configured;  // `dims` in the config, before any reshape

  // Whether Triton's shape has a trailing 1 that the pipeline does not see.
  bool paddedScalar() const noexcept { return served.rank() > dims.rank(); }

  // "FP32 [batch,-1,3]"
  std::string describe() const;
};

struct Signature {
  std::string pipeline;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  bool batched = false;
  bool takesBatches = false;  // it overrides runBatch
  bool defers = false;
};

// A pipeline's two structs, and the members found while constructing them.
struct Members {
  explicit Members(const Registration& registration);

  std::shared_ptr<void> inputStruct;
  std::shared_ptr<void> outputStruct;
  std::vector<InputBase*> inputs;
  std::vector<OutputBase*> outputs;
};

// In the order of registration.
std::vector<const Registration*> registrations();

// An empty name will do where there is only one.
const Registration& findRegistration(std::string_view name);

// Throws where the declaration is one that Triton could not serve.
Signature signatureOf(const Registration& registration);

// Null where all their `dims` are fixed.
const Port* firstOpen(
    const std::vector<Port>& ports, Shape Port::* dims) noexcept;

// Adds its ports to `signature`; throws as signatureOf does.
void addPorts(
    Signature& signature, const std::vector<TensorSpec>& inputs,
    const std::vector<TensorSpec>& outputs);

const Port* findPort(
    const std::vector<Port>& ports, std::string_view name) noexcept;

// The name, data_type and dims, as Triton's JSON form of a config has them.
Json configEntry(const Port& port, const Shape& dims);

// "\"HITS\", \"WEIGHTS\""
std::string listNames(const std::vector<Port>& ports);

}  // namespace triton_pipeline::detail
