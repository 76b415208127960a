#include "model/supplied.h"

#include "core/files.h"
#include "core/types.h"
#include "tensor/strings.h"

namespace triton_pipeline::detail {
namespace {

Json entryOf(const Json& name, const Json& type, const Json& dims)
{
  Json entry;
  entry.set("name", name);
  entry.set("data_type", type);
  entry.set("dims", dims);
  return entry;
}

template <typename T>
void addFalseAndTrue(const Json& pair, SuppliedTensor& control)
{
  for (const Json& value : pair.items()) {
    const T number = Parameter("a control's value", value.text()).as<T>();
    control.values.emplace_back("", std::vector<T>{number});
    control.entry.set(
        "data_type", Json::string(infoOf(dataTypeOf<T>()).config));
  }
}

SuppliedTensor readControl(const Json& name, const Json& control)
{
  // Protobuf leaves out the first kind, and may give the others as numbers.
  const std::string& kind = control["kind"].text();
  const auto is = [&kind](const char* word, const char* number) {
    return kind == concat({"CONTROL_SEQUENCE_", word}) || kind == number;
  };
  SuppliedTensor read{
      entryOf(name, control["data_type"], Json::parse("[1]")),
      is("READY", "1")    ? Supply::Ready
      : is("END", "2")    ? Supply::End
      : is("CORRID", "3") ? Supply::Id
                          : Supply::Start,
      {},
      0};
  addFalseAndTrue<std::int32_t>(control["int32_false_true"], read);
  addFalseAndTrue<float>(control["fp32_false_true"], read);
  addFalseAndTrue<bool>(control["bool_false_true"], read);
  if (read.supply != Supply::Id && read.values.size() != 2) {
    raise(
        {"control_input \"", name.text(),
         "\" needs two values, as in int32_false_true: [0, 1]"});
  }
  return read;
}

// With no initial_state, Triton would leave another sequence's data in it.
Tensor firstValue(const Json& state, const std::string& folder)
{
  const Json& all = state["initial_state"];
  const Json& initial = all.items().empty() ? state : all.items()[0];
  const DataType type = typeIn(state);
  Shape shape = shapeFrom(initial["dims"]);
  for (std::size_t d = 0; d < shape.rank(); ++d) {
    shape[d] = shape[d] == -1 ? 1 : shape[d];
  }
  const std::string& file = initial["data_file"].text();
  const std::size_t unit =
      type == DataType::Bytes ? kPrefixBytes : sizeOf(type);
  const auto bytes = std::make_shared<const std::string>(
      file.empty() ? std::string(product(shape, unit).value_or(0), '\0')
                   : readFile(concat({folder, "/initial_state/", file})));
  return {
      state["input_name"].text(),
      type,
      shape,
      bytes->data(),
      bytes->size(),
      kHost,
      bytes};
}

}  // namespace

Supplied readSupplied(const Json& batching, const std::string& folder)
{
  Supplied all;
  for (const Json& input : batching["control_input"].items()) {
    for (const Json& control : input["control"].items()) {
      all.inputs.push_back(readControl(input["name"], control));
    }
  }
  for (const Json& state : batching["state"].items()) {
    const auto side = [&state](const char* name) {
      return entryOf(state[name], state["data_type"], state["dims"]);
    };
    const std::size_t index = all.outputs.size();
    all.inputs.push_back(
        {side("input_name"),
         Supply::State,
         {firstValue(state, folder)},
         index});
    all.outputs.push_back({side("output_name"), Supply::State, {}, index});
  }
  return all;
}

}  // namespace triton_pipeline::detail
