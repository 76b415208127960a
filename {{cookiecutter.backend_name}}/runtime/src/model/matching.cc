#include "model/matching.h"

#include "core/text.h"
#include "core/types.h"
#include "model/ragged.h"
#include "model/supplied.h"

namespace triton_pipeline::detail {
namespace {

constexpr const char* kHowToSync =
    "; change one of them, or run `dev config --write`";

void compareTensor(const Json& entry, Port& port, const char* role)
{
  const bool reshaped = entry["reshape"].exists();
  const Shape served = servedShape(entry);
  const DataType type = typeIn(entry);
  const bool sameDims = port.flat || fits(served, 0, port.dims) ||
                        (port.dims.rank() == 0 && served == Shape{1});
  if (type != port.type || !sameDims) {
    raise(
        {role, " \"", port.name, "\": the pipeline declares ", port.type, " ",
         port.dims, ", config.pbtxt says ", type, " ", served,
         reshaped ? " after its reshape" : "",
         port.batched ? " (both without the batch dim)" : "", kHowToSync});
  }
  if (entry["optional"].isTrue() != port.optional) {
    raise(
        {role, " \"", port.name, "\": the pipeline declares it ",
         port.optional ? "optional, config.pbtxt lacks `optional: true`"
                       : "required, config.pbtxt says `optional: true`",
         kHowToSync});
  }
  for (const char* flag : {"is_shape_tensor", "is_non_linear_format_io"}) {
    if (entry[flag].isTrue()) {
      raise(
          {role, " \"", port.name, "\": ", flag, " is TensorRT's; remove it"});
    }
  }
  port.served = served;
  port.configured = shapeFrom(entry["dims"]);
}

void checkBatchDim(const Signature& signature)
{
  const Port* with = nullptr;
  const Port* without = nullptr;
  for (const auto* ports : {&signature.inputs, &signature.outputs}) {
    for (const Port& port : *ports) {
      const Port*& first = port.batched ? with : without;
      first =
          first != nullptr || port.flat || port.isBatchInput() ? first : &port;
    }
  }
  if (without != nullptr && signature.flattens) {
    raise(
        {"tensor \"", without->name,
         "\" needs tp::Batch, since it is no batch_input, batch_output or "
         "input with allow_ragged_batch"});
  }
  if (with != nullptr && without != nullptr) {
    raise(
        {"tensor \"", with->name, "\" has tp::Batch and \"", without->name,
         "\" does not; put it on every tensor or on none, unless config.pbtxt "
         "has a batch_input or batch_output"});
  }
}

void checkBatching(std::int64_t maxBatchSize, bool declared)
{
  if (declared && maxBatchSize <= 0) {
    raise(
        {"the pipeline's tensors have tp::Batch, but config.pbtxt says "
         "max_batch_size: ",
         maxBatchSize,
         "; set max_batch_size above 0, or remove tp::Batch from every "
         "tensor"});
  }
  if (!declared && maxBatchSize > 0) {
    raise(
        {"config.pbtxt says max_batch_size: ", maxBatchSize,
         ", but the pipeline's tensors have no batch dim; put tp::Batch first "
         "in every tensor's dims, as in tp::Input<float, tp::Batch, 3>, or set "
         "max_batch_size: 0"});
  }
}

// The tensors of one side, as tp::AnyInputs or tp::AnyOutputs get them.
std::vector<TensorSpec> specsIn(
    const Json& config, const char* role,
    const std::vector<SuppliedTensor>& supplied, AnySide side)
{
  std::vector<TensorSpec> specs;
  const auto add = [&](const Json& entry, bool mayBeOnDevice) {
    const DataType type = typeIn(entry);
    const bool flat = isFlat(config, role, entry);
    specs.push_back(
        {entry["name"].text(), type, flat ? Shape{-1} : servedShape(entry),
         !flat && config["max_batch_size"].integer() > 0,
         entry["optional"].isTrue(),
         mayBeOnDevice && side == AnySide::OnDevice && type != DataType::Bytes,
         ""});
  };
  if (side == AnySide::No) {
    return specs;
  }
  for (const Json& entry : config[role].items()) {
    add(entry, true);
  }
  if (specs.empty()) {
    raise(
        {"the pipeline takes its ", role,
         "s from config.pbtxt, which has none; add lines such as: ", role,
         " { name: \"X\" data_type: TYPE_FP32 dims: [-1] }"});
  }
  for (const SuppliedTensor& each : supplied) {
    const auto same = [&each](const TensorSpec& spec) {
      return spec.name == each.entry["name"].text();
    };
    if (std::none_of(specs.begin(), specs.end(), same)) {
      add(each.entry, each.supply == Supply::State);
    }
  }
  if (std::string_view(role) == "input") {
    for (TensorSpec& spec :
         batchInputSpecs(config, side == AnySide::OnDevice)) {
      specs.push_back(std::move(spec));
    }
  }
  return specs;
}

// Clients may see a state, if the config also lists it as an output.
void compareWithListed(
    const Json& supplied, const Json& listed, const char* role)
{
  const std::string& name = supplied["name"].text();
  for (const Json& entry : listed.items()) {
    if (entry["name"].text() == name &&
        (typeIn(entry) != typeIn(supplied) ||
         servedShape(entry) != servedShape(supplied))) {
      raise(
          {role, " \"", name, "\": config.pbtxt lists it as ", typeIn(entry),
           " ", servedShape(entry), ", but its sequence_batching says ",
           typeIn(supplied), " ", servedShape(supplied),
           "; make the two equal"});
    }
  }
}

void markSupplied(
    const Json& config, const std::vector<SuppliedTensor>& supplied,
    const char* role, std::vector<Port>& ports, AnySide side)
{
  for (const SuppliedTensor& each : supplied) {
    if (side != AnySide::No) {
      compareWithListed(each.entry, config[role], role);
    }
    const std::string& name = each.entry["name"].text();
    if (const Port* declared = findPort(ports, name)) {
      Port& port = ports[declared->index];
      compareTensor(each.entry, port, role);
      port.supply = each.supply;
      port.supplied = each.values;
      port.state = each.state;
      port.forClients = false;
    } else if (each.supply == Supply::State) {
      raise(
          {"sequence_batching.state has the ", role, " \"", name,
           "\", but the pipeline declares only ", listNames(ports),
           "; declare both sides of the state, as ", typeIn(each.entry), " ",
           servedShape(each.entry)});
    }
  }
}

bool matchSide(
    Json& config, const char* role, std::vector<Port>& ports, bool mayComplete)
{
  Json entries = config[role];
  std::vector<bool> configured(ports.size());
  for (const Json& entry : entries.items()) {
    const std::string& name = entry["name"].text();
    const Port* port = findPort(ports, name);
    if (port == nullptr) {
      raise(
          {role, " \"", name,
           "\" is in config.pbtxt, but the pipeline declares only ",
           listNames(ports), kHowToSync});
    }
    if (port->isBatchInput()) {
      raise({"input \"", name, "\" is also a batch_input; remove one"});
    }
    compareTensor(entry, ports[port->index], role);
    configured[port->index] = true;
  }
  bool added = false;
  for (Port& port : ports) {
    if (configured[port.index] || !port.forClients) {
      // Clients may see a state, but what they send for one does not count.
      port.forClients = port.forClients || (configured[port.index] &&
                                            std::string_view(role) == "output");
      continue;
    }
    if (!mayComplete) {
      raise(
          {role, " \"", port.name,
           "\" is not in config.pbtxt, and the server may not complete it; "
           "add ",
           role, " { name: \"", port.name,
           "\" data_type: ", infoOf(port.type).config, " dims: ", port.served,
           port.optional ? " optional: true }" : " }"});
    }
    Json entry = configEntry(port, port.served);
    if (port.optional) {
      entry.set("optional", Json::boolean(true));
    }
    entries.push(std::move(entry));
    added = true;
  }
  if (added) {
    config.set(role, std::move(entries));
  }
  return added;
}

}  // namespace

bool matchTensors(
    Json& config, Signature& signature, const std::string& folder,
    bool mayComplete)
{
  if (!flattens(config) &&
      !(signature.inputs.empty() && signature.outputs.empty())) {
    checkBatchDim(signature);
    checkBatching(config["max_batch_size"].integer(), signature.batched);
  }
  const Supplied supplied = readSupplied(config["sequence_batching"], folder);
  const std::vector<TensorSpec> inputs =
      specsIn(config, "input", supplied.inputs, signature.anyInputs);
  addPorts(
      signature, inputs,
      specsIn(config, "output", supplied.outputs, signature.anyOutputs));
  markRagged(config, signature);
  checkBatchDim(signature);
  markSupplied(
      config, supplied.inputs, "input", signature.inputs, signature.anyInputs);
  markSupplied(
      config, supplied.outputs, "output", signature.outputs,
      signature.anyOutputs);
  const bool added = matchSide(config, "input", signature.inputs, mayComplete);
  const bool addedToo =
      matchSide(config, "output", signature.outputs, mayComplete);
  return added || addedToo;
}

}  // namespace triton_pipeline::detail
