#include "tools/describe.h"

#include "hosts/local/local_config.h"
#include "hosts/local/local_models.h"

namespace triton_pipeline::detail {
namespace {

Json describePorts(const std::vector<Port>& ports)
{
  Json list(Json::Kind::Array);
  for (const Port& port : ports) {
    Json entry = configEntry(port, port.dims);
    entry.set("optional", Json::boolean(port.optional));
    entry.set("batched", Json::boolean(port.batched));
    entry.set("device", Json::boolean(port.onDevice));
    for (const char name : port.dimNames) {
      entry.at("dim_names")
          .push(Json::string(std::string(name == kUnnamed ? 0 : 1, name)));
    }
    list.push(std::move(entry));
  }
  return list;
}

Json describeForClients(const std::vector<Port>& ports)
{
  Json list(Json::Kind::Array);
  for (const Port& port : ports) {
    if (port.forClients) {
      Json entry = configEntry(port, port.configured);
      entry.set("optional", Json::boolean(port.optional));
      list.push(std::move(entry));
    }
  }
  return list;
}

}  // namespace

Json describeModels(const std::string& repository, std::string_view backend)
{
  Json models(Json::Kind::Array);
  for (const std::string& name : modelsOf(repository, backend)) {
    const Signature signature =
        localConfig(optionsFor(repository, name, -1)).model.signature;
    Json entry;
    entry.set("name", Json::string(name));
    entry.set("batched", Json::boolean(signature.batched));
    entry.set("inputs", describeForClients(signature.inputs));
    entry.set("outputs", describeForClients(signature.outputs));
    models.push(std::move(entry));
  }
  Json all;
  all.set("format", Json::number(1));
  all.set("models", std::move(models));
  return all;
}

Json describePipelines()
{
  Json pipelines(Json::Kind::Array);
  for (const Registration* registration : registrations()) {
    const Signature signature = signatureOf(*registration);
    Json entry;
    entry.set("name", Json::string(registration->name));
    entry.set("batched", Json::boolean(signature.batched));
    entry.set("inputs", describePorts(signature.inputs));
    entry.set("outputs", describePorts(signature.outputs));
    entry.set("any_inputs", Json::boolean(signature.anyInputs != AnySide::No));
    entry.set(
        "any_outputs", Json::boolean(signature.anyOutputs != AnySide::No));
    pipelines.push(std::move(entry));
  }
  Json all;
  all.set("format", Json::number(1));
  all.set("pipelines", std::move(pipelines));
  return all;
}

}  // namespace triton_pipeline::detail
