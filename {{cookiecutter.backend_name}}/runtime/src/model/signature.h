// The pipelines in this library, and the tensors that each declares.
#pragma once

#include <triton_pipeline/registration.h>
#include <triton_pipeline/tensor.h>

#include <memory>
#include <string_view>
#include <vector>

#include "core/json.h"

namespace triton_pipeline::detail {

inline constexpr std::size_t kMaxTensors = 1024;
inline constexpr std::size_t kMaxNameBytes = 255;

// What sequence_batching or batch_input makes of a tensor.
enum class Supply : std::uint8_t {
  None,
  // For each request
  Start,
  End,
  Ready,
  Id,
  State,
  // For each call, in the order of Triton's kinds of batch_input
  Counts,
  Ends,
  Offsets,
  LongestAsShape,
  ItemShapes,
  FlatItemShapes,
};

// A declared tensor, with what the config adds to it.
struct Port : TensorSpec {
  std::size_t index = 0;
  Shape served;      // as Triton hands it over, without the batch dim
  Shape configured;  // `dims` in the config, before any reshape

  Supply supply = Supply::None;
  Tensors supplied;  // a control's false and true, or a state's first value
  std::size_t state = 0;   // which of the config's states it is a side of
  bool forClients = true;  // whether they send it, or may ask for it

  // A ragged input or a batch_output. The pipeline has all requests' elements
  // in one dim, while each request has a batch dim and `served`.
  bool flat = false;
  std::size_t source =
      0;  // the input that a batch_input or batch_output follows

  bool isBatchInput() const noexcept { return supply >= Supply::Counts; }

  // How many dims come before `served` in a request or a response.
  std::size_t wireBatchDims() const noexcept { return batched || flat ? 1 : 0; }

  // `served`, after a -1 for the batch dim.
  Shape wireDims() const;

  // The bytes in an element, or the least in a string.
  std::size_t elementBytes() const noexcept;

  // Whether Triton's shape has a trailing 1 that the pipeline does not see.
  bool paddedScalar() const noexcept
  {
    return !flat && served.rank() > dims.rank();
  }

  // "FP32 [batch,N,-1,3]"
  std::string describe() const;
};

// Whether the config declares one side's tensors, and where they then are.
enum class AnySide : std::uint8_t { No, OnHost, OnDevice };

struct Signature {
  std::string pipeline;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  AnySide anyInputs = AnySide::No;
  AnySide anyOutputs = AnySide::No;
  bool batched = false;
  bool flattens = false;      // the config has a batch_input or a batch_output
  bool takesBatches = false;  // it overrides runBatch
  bool defers = false;
};

// A pipeline's two structs, and the members found while constructing them.
struct Members {
  // `configured` has the tensors of tp::AnyInputs and tp::AnyOutputs.
  explicit Members(
      const Registration& registration, const Signature* configured = nullptr);

  std::shared_ptr<void> inputStruct;
  std::shared_ptr<void> outputStruct;
  std::vector<InputBase*> inputs;
  std::vector<OutputBase*> outputs;
  AnySide anyInputs = AnySide::No;
  AnySide anyOutputs = AnySide::No;
};

// In the order of registration.
std::vector<const Registration*> registrations();

// An empty name will do where there is only one.
const Registration& findRegistration(std::string_view name);

// Throws where the declaration is one that Triton could not serve.
Signature signatureOf(const Registration& registration);

// Adds its ports to `signature`; throws as signatureOf does.
void addPorts(
    Signature& signature, const std::vector<TensorSpec>& inputs,
    const std::vector<TensorSpec>& outputs);

const Port* findPort(
    const std::vector<Port>& ports, std::string_view name) noexcept;

// The name, data_type and dims, as Triton's JSON form of a config has them.
Json configEntry(const Port& port, const Shape& dims);

Shape shapeFrom(const Json& dims);
// Of a config's tensor, after any reshape.
Shape servedShape(const Json& entry);
DataType typeIn(const Json& entry);

// "\"HITS\", \"WEIGHTS\""
std::string listNames(const std::vector<Port>& ports);

}  // namespace triton_pipeline::detail
