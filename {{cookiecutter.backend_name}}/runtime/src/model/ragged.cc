#include "model/ragged.h"

#include <algorithm>

#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

// Protobuf leaves out the first kind, and may give the others as numbers.
Supply supplyOf(const Json& batchInput)
{
  constexpr const char* kKinds[] = {
      "BATCH_ELEMENT_COUNT",
      "BATCH_ACCUMULATED_ELEMENT_COUNT",
      "BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO",
      "BATCH_MAX_ELEMENT_COUNT_AS_SHAPE",
      "BATCH_ITEM_SHAPE",
      "BATCH_ITEM_SHAPE_FLATTEN"};
  const Json& kind = batchInput["kind"];
  for (std::size_t number = 0; number < std::size(kKinds); ++number) {
    if (!kind.exists() || kind.text() == kKinds[number] ||
        kind.text() == concat({number})) {
      return static_cast<Supply>(
          static_cast<std::size_t>(Supply::Counts) + number);
    }
  }
  raise({"batch_input has no kind ", kind.text()});
}

// The entry of `input` that a batch_input or a batch_output names.
const Json& sourceOf(const Json& config, const Json& field)
{
  const std::vector<Json>& names = field["source_input"].items();
  for (const Json& input : config["input"].items()) {
    if (names.size() == 1 && input["name"].text() == names[0].text() &&
        !input["optional"].isTrue()) {
      return input;
    }
  }
  raise(
      {"a batch_input or batch_output needs one source_input, which "
       "config.pbtxt lists as an input and is not optional"});
}

TensorSpec specOf(const Json& config, const Json& batchInput, const Json& name)
{
  Json entry = batchInput;
  entry.set("name", name);
  TensorSpec spec;
  spec.name = name.text();
  spec.type = typeIn(entry);
  if (spec.type != DataType::Int32 && spec.type != DataType::Float32) {
    raise({"batch_input \"", spec.name, "\" must be TYPE_INT32 or TYPE_FP32"});
  }
  spec.batched = supplyOf(batchInput) == Supply::ItemShapes;
  spec.dims = spec.batched
                  ? Shape{servedShape(sourceOf(config, batchInput)).rank()}
                  : Shape{-1};
  return spec;
}

std::size_t sourcePort(
    const Json& config, const Json& field, const Signature& signature)
{
  const std::string& name = sourceOf(config, field)["name"].text();
  const Port* port = findPort(signature.inputs, name);
  if (port == nullptr) {
    raise(
        {"input \"", name,
         "\" is in config.pbtxt, but the pipeline declares only ",
         listNames(signature.inputs)});
  }
  return port->index;
}

// One that the pipeline does not declare is not made.
void markBatchInput(
    const Json& config, const Json& field, const Json& name,
    Signature& signature)
{
  const Port* declared = findPort(signature.inputs, name.text());
  if (declared == nullptr) {
    return;
  }
  Port wanted;
  static_cast<TensorSpec&>(wanted) = specOf(config, field, name);
  Port& port = signature.inputs[declared->index];
  if (port.type != wanted.type || port.batched != wanted.batched ||
      !fits(wanted.dims, 0, port.dims) || port.optional) {
    raise(
        {"batch_input \"", port.name, "\" is ", wanted.describe(),
         ", but the pipeline declares ", port.optional ? "an optional " : "",
         port.describe()});
  }
  port.supply = supplyOf(field);
  port.source = sourcePort(config, field, signature);
  port.forClients = false;
}

void markFlat(const Json& config, const char* role, std::vector<Port>& ports)
{
  for (const Json& entry : config[role].items()) {
    const Port* declared = findPort(ports, entry["name"].text());
    if (declared == nullptr || !isFlat(config, role, entry)) {
      continue;
    }
    if (declared->batched || declared->dims != Shape{-1}) {
      raise(
          {role, " \"", declared->name,
           "\" has all requests' elements in one dim, because of batch_input "
           "or batch_output; declare it with the dims -1 alone, not as ",
           declared->describe()});
    }
    ports[declared->index].flat = true;
  }
}

void markBatchOutput(
    const Json& config, const Json& field, const Json& name,
    Signature& signature)
{
  const std::vector<Json>& listed = config["output"].items();
  const auto entry = std::find_if(
      listed.begin(), listed.end(),
      [&](const Json& each) { return each["name"].text() == name.text(); });
  const Port* declared = findPort(signature.outputs, name.text());
  if (entry == listed.end() || declared == nullptr) {
    raise(
        {"batch_output \"", name.text(),
         "\" must be an output both in config.pbtxt and in the pipeline"});
  }
  const Shape dims = servedShape(*entry);
  const std::size_t sourceRank = servedShape(sourceOf(config, field)).rank();
  if (std::count(
          dims.begin() + std::min(sourceRank, dims.rank()), dims.end(), -1) >
      0) {
    raise(
        {"batch_output \"", name.text(),
         "\": each -1 takes its source's extent in that place, and the source "
         "has only ",
         sourceRank, " dim(s)"});
  }
  signature.outputs[declared->index].source =
      sourcePort(config, field, signature);
}

}  // namespace

bool flattens(const Json& config) noexcept
{
  return !config["batch_input"].items().empty() ||
         !config["batch_output"].items().empty();
}

bool isFlat(const Json& config, std::string_view role, const Json& entry)
{
  if (role == "input") {
    return flattens(config) && entry["allow_ragged_batch"].isTrue();
  }
  for (const Json& field : config["batch_output"].items()) {
    for (const Json& name : field["target_name"].items()) {
      if (name.text() == entry["name"].text()) {
        return true;
      }
    }
  }
  return false;
}

std::vector<TensorSpec> batchInputSpecs(const Json& config, bool onDevice)
{
  std::vector<TensorSpec> specs;
  for (const Json& field : config["batch_input"].items()) {
    for (const Json& name : field["target_name"].items()) {
      specs.push_back(specOf(config, field, name));
      specs.back().onDevice = onDevice;
    }
  }
  return specs;
}

void markRagged(const Json& config, Signature& signature)
{
  if (!flattens(config)) {
    return;
  }
  if (config["max_batch_size"].integer() <= 0) {
    raise({"batch_input and batch_output need a max_batch_size above 0"});
  }
  signature.flattens = signature.batched = true;
  markFlat(config, "input", signature.inputs);
  markFlat(config, "output", signature.outputs);
  for (const Json& field : config["batch_input"].items()) {
    for (const Json& name : field["target_name"].items()) {
      markBatchInput(config, field, name, signature);
    }
  }
  for (const Json& field : config["batch_output"].items()) {
    for (const Json& name : field["target_name"].items()) {
      markBatchOutput(config, field, name, signature);
    }
  }
}

}  // namespace triton_pipeline::detail
