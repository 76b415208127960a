#include "model/signature.h"

#include <triton_pipeline/any.h>

#include <utility>

#include "core/text.h"
#include "core/types.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

const Registration* newestRegistration = nullptr;

// Set while the runtime constructs a struct, for its members to find.
thread_local Members* underConstruction = nullptr;
thread_local const Signature* configuredSignature = nullptr;

class Constructing {
 public:
  Constructing(Members& members, const Signature* configured)
  {
    underConstruction = &members;
    configuredSignature = configured;
  }
  Constructing(const Constructing&) = delete;
  Constructing& operator=(const Constructing&) = delete;
  ~Constructing() { underConstruction = nullptr; }
};

void addPort(std::vector<Port>& ports, const TensorSpec& spec, const char* role)
{
  if (spec.name.empty() || spec.name.size() > kMaxNameBytes ||
      spec.name.find('\0') != std::string::npos) {
    raise(
        {role, " \"", spec.name, "\": a name has 1 to ", kMaxNameBytes,
         " bytes, none of them NUL"});
  }
  if (findPort(ports, spec.name) != nullptr) {
    raise({role, " \"", spec.name, "\" is declared twice; rename one"});
  }
  Port& port = ports.emplace_back();
  static_cast<TensorSpec&>(port) = spec;
  port.index = ports.size() - 1;
  port.served = spec.dims.rank() == 0 ? Shape{1} : spec.dims;
  port.configured = port.served;
}

void checkCount(std::size_t count, const char* role, AnySide any)
{
  if ((count == 0 && any == AnySide::No) || count > kMaxTensors) {
    raise(
        {"the pipeline declares ", count, " ", role, "s; it needs 1 to ",
         kMaxTensors});
  }
}

}  // namespace

void setDims(TensorSpec& spec, std::initializer_list<std::int64_t> dims)
{
  for (const std::int64_t dim : dims) {
    if (dim == Batch) {
      spec.batched = true;
      continue;
    }
    spec.dims.append(isNamed(dim) ? -1 : dim);
    spec.dimNames +=
        isNamed(dim) ? static_cast<char>(kNamedDims - dim) : kUnnamed;
  }
  if (spec.dimNames.find_first_not_of(kUnnamed) == std::string::npos) {
    spec.dimNames.clear();
  }
}

std::vector<const TensorSpec*> configuredTensors(bool inputs, bool onDevice)
{
  std::vector<const TensorSpec*> specs;
  if (underConstruction == nullptr) {
    return specs;
  }
  (inputs ? underConstruction->anyInputs : underConstruction->anyOutputs) =
      onDevice ? AnySide::OnDevice : AnySide::OnHost;
  if (const Signature* signature = configuredSignature) {
    for (const Port& port : inputs ? signature->inputs : signature->outputs) {
      specs.push_back(&port);
    }
  }
  return specs;
}

InputBase::InputBase(TensorSpec spec) : Member(std::move(spec))
{
  if (underConstruction != nullptr) {
    underConstruction->inputs.push_back(this);
  }
}

OutputBase::OutputBase(TensorSpec spec) : Member(std::move(spec))
{
  if (underConstruction != nullptr) {
    underConstruction->outputs.push_back(this);
  }
}

Members::Members(const Registration& registration, const Signature* configured)
{
  const Constructing constructing(*this, configured);
  inputStruct = registration.makeInputs();
  if (anyOutputs != AnySide::No) {
    raise({"tp::AnyOutputs comes second in tp::Pipeline<Inputs, Outputs>"});
  }
  const std::size_t inputCount = inputs.size();
  const bool misplaced = !outputs.empty();
  outputStruct = registration.makeOutputs();
  if (misplaced || inputs.size() != inputCount) {
    raise(
        {"tensor \"", misplaced ? outputs[0]->name() : inputs.back()->name(),
         "\" is in the wrong struct: tp::Input belongs in the first of "
         "tp::Pipeline<Inputs, Outputs>, and tp::Output in the second"});
  }
}

Shape Port::wireDims() const
{
  Shape wire = wireBatchDims() > 0 ? Shape{-1} : Shape();
  for (const std::int64_t dim : served) {
    wire.append(dim);
  }
  return wire;
}

std::size_t Port::elementBytes() const noexcept
{
  return type == DataType::Bytes ? kPrefixBytes : sizeOf(type);
}

std::string Port::describe() const
{
  std::string shape = batched ? "batch" : "";
  for (std::size_t d = 0; d < dims.rank(); ++d) {
    const bool named = d < dimNames.size() && dimNames[d] != kUnnamed;
    shape += shape.empty() ? "" : ",";
    shape += named && dims[d] == -1 ? dimNames.substr(d, 1) : concat({dims[d]});
  }
  return concat({type, " [", shape, "]"});
}

bool enlistWithSameGlibcxxFlags(
    Registration& registration,
    const std::vector<std::string>* /*abi*/) noexcept
{
  registration.next = std::exchange(newestRegistration, &registration);
  return true;
}

std::vector<const Registration*> registrations()
{
  std::vector<const Registration*> all;
  for (const auto* each = newestRegistration; each != nullptr;
       each = each->next) {
    all.insert(all.begin(), each);
  }
  return all;
}

const Registration& findRegistration(std::string_view name)
{
  const std::vector<const Registration*> all = registrations();
  if (all.empty()) {
    raise(
        {"no pipeline is registered; add TRITON_PIPELINE(YourClass) below the "
         "class"});
  }
  std::string names;
  for (const Registration* each : all) {
    if (name == each->name || (name.empty() && all.size() == 1)) {
      return *each;
    }
    addToList(names, {each->name});
  }
  if (name.empty()) {
    raise(
        {"the library has several pipelines (", names,
         "); choose one in config.pbtxt: parameters { key: \"pipeline\" value "
         "{ string_value: \"",
         all[0]->name, "\" } }"});
  }
  raise(
      {"parameter \"pipeline\": there is no \"", name, "\"; the library has ",
       names});
}

void addPorts(
    Signature& signature, const std::vector<TensorSpec>& inputs,
    const std::vector<TensorSpec>& outputs)
{
  checkCount(
      signature.inputs.size() + inputs.size(), "input", signature.anyInputs);
  checkCount(
      signature.outputs.size() + outputs.size(), "output",
      signature.anyOutputs);
  for (const TensorSpec& input : inputs) {
    addPort(signature.inputs, input, "input");
  }
  for (const TensorSpec& output : outputs) {
    addPort(signature.outputs, output, "output");
  }
  const auto isBatched = [](const TensorSpec& spec) { return spec.batched; };
  signature.batched = signature.batched ||
                      std::any_of(inputs.begin(), inputs.end(), isBatched) ||
                      std::any_of(outputs.begin(), outputs.end(), isBatched);
}

Signature signatureOf(const Registration& registration)
{
  const auto specsOf = [](const auto& members) {
    std::vector<TensorSpec> specs;
    specs.reserve(members.size());
    for (const Member* member : members) {
      specs.push_back(member->spec());
    }
    return specs;
  };
  const Members members(registration);
  Signature signature;
  signature.pipeline = registration.name;
  signature.takesBatches = registration.takesBatches;
  signature.defers = registration.defers;
  signature.anyInputs = members.anyInputs;
  signature.anyOutputs = members.anyOutputs;
  if ((members.anyInputs != AnySide::No && !members.inputs.empty()) ||
      (members.anyOutputs != AnySide::No && !members.outputs.empty())) {
    raise(
        {"tp::AnyInputs and tp::AnyOutputs stand for all tensors of their "
         "side; declare no others beside them"});
  }
  addPorts(signature, specsOf(members.inputs), specsOf(members.outputs));
  return signature;
}

const Port* findPort(
    const std::vector<Port>& ports, std::string_view name) noexcept
{
  for (const Port& port : ports) {
    if (port.name == name) {
      return &port;
    }
  }
  return nullptr;
}

Json configEntry(const Port& port, const Shape& dims)
{
  Json entry;
  entry.set("name", Json::string(port.name));
  entry.set("data_type", Json::string(infoOf(port.type).config));
  entry.set("dims", Json::parse(dims.str()));
  return entry;
}

Shape shapeFrom(const Json& dims)
{
  Shape shape;
  for (const Json& dim : dims.items()) {
    shape.append(dim.integer());
  }
  return shape;
}

Shape servedShape(const Json& entry)
{
  return shapeFrom(
      entry["reshape"].exists() ? entry["reshape"]["shape"] : entry["dims"]);
}

DataType typeIn(const Json& entry)
{
  const std::string& name = entry["data_type"].text();
  if (const auto type = typeNamed(name, &TypeInfo::config)) {
    return *type;
  }
  raise(
      {"tensor \"", entry["name"].text(),
       "\": config.pbtxt needs a data_type such as TYPE_FP32, and has \"", name,
       "\""});
}

std::string listNames(const std::vector<Port>& ports)
{
  std::string names;
  for (const Port& port : ports) {
    addToList(names, {"\"", port.name, "\""});
  }
  return names;
}

}  // namespace triton_pipeline::detail
