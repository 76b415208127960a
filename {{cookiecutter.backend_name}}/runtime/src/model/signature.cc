#include "model/signature.h"

#include <utility>

#include "core/text.h"
#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

const Registration* newestRegistration = nullptr;

// Set while the runtime constructs a struct, for its members to find.
thread_local Members* underConstruction = nullptr;

class Constructing {
 public:
  explicit Constructing(Members& members) { underConstruction = &members; }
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

void checkCount(std::size_t count, const char* role)
{
  if (count == 0 || count > kMaxTensors) {
    raise(
        {"the pipeline declares ", count, " ", role, "s; it needs 1 to ",
         kMaxTensors});
  }
}

void checkBatchDim(const std::vector<Port>& ports, const Port& first)
{
  for (const Port& port : ports) {
    if (port.batched != first.batched) {
      raise(
          {"tensor \"", (first.batched ? first : port).name,
           "\" has tp::Batch and \"", (first.batched ? port : first).name,
           "\" does not; put it on every tensor or on none"});
    }
  }
}

}  // namespace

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

Members::Members(const Registration& registration)
{
  const Constructing constructing(*this);
  inputStruct = registration.makeInputs();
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

std::string Port::describe() const
{
  std::string shape = dims.str();
  if (batched) {
    shape.insert(1, dims.rank() == 0 ? "batch" : "batch,");
  }
  return concat({type, " ", shape});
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
  checkCount(inputs.size(), "input");
  checkCount(outputs.size(), "output");
  for (const TensorSpec& input : inputs) {
    addPort(signature.inputs, input, "input");
  }
  for (const TensorSpec& output : outputs) {
    addPort(signature.outputs, output, "output");
  }
  checkBatchDim(signature.inputs, signature.inputs[0]);
  checkBatchDim(signature.outputs, signature.inputs[0]);
  signature.batched = signature.inputs[0].batched;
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
  signature.defers = *registration.mayDefer;
  addPorts(signature, specsOf(members.inputs), specsOf(members.outputs));
  return signature;
}

const Port* firstOpen(
    const std::vector<Port>& ports, Shape Port::* dims) noexcept
{
  for (const Port& port : ports) {
    if (!product(port.*dims)) {
      return &port;
    }
  }
  return nullptr;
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

std::string listNames(const std::vector<Port>& ports)
{
  std::string names;
  for (const Port& port : ports) {
    addToList(names, {"\"", port.name, "\""});
  }
  return names;
}

}  // namespace triton_pipeline::detail
