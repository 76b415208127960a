#include "client/grpc/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/support/proto_buffer_reader.h>
#include <protocol.pb.h>  // the build writes it

#include <climits>

#include "core/types.h"

namespace triton_pipeline::detail {
namespace {

grpc::ByteBuffer bufferOf(const std::string& bytes)
{
  const grpc::Slice slice(bytes);
  return {&slice, 1};
}

std::string versionOf(const ModelId& model)
{
  return model.version < 0 ? "" : std::to_string(model.version);
}

void addEntry(wire::Request& request, const Parameter& parameter)
{
  wire::Entry& entry = *request.add_parameters();
  entry.set_key(parameter.key());
  wire::Value& value = *entry.mutable_value();
  switch (parameter.kind()) {
    case Parameter::Kind::Bool:
      return value.set_flag(parameter.as<bool>());
    case Parameter::Kind::Integer:
      return value.set_integer(parameter.as<std::int64_t>());
    case Parameter::Kind::Double:
      return value.set_real(parameter.as<double>());
    case Parameter::Kind::String:
      return value.set_text(parameter.text());
  }
}

// Triton takes these from among the parameters.
Parameters reservedParameters(const CallOptions& options)
{
  Parameters reserved;
  if (const SequenceId& id = options.sequenceId) {
    reserved = {
        id.isString()
            ? Parameter("sequence_id", id.text())
            : Parameter("sequence_id", static_cast<std::int64_t>(id.number())),
        {"sequence_start", options.sequenceStart},
        {"sequence_end", options.sequenceEnd}};
  }
  if (options.priority > 0) {
    reserved.emplace_back("priority", options.priority);
  }
  if (options.timeout.count() > 0) {
    reserved.emplace_back("timeout", options.timeout.count());
  }
  return reserved;
}

// The tag and the length that come before an input's bytes.
grpc::Slice contentsPrefix(std::size_t bytes)
{
  using google::protobuf::io::CodedOutputStream;
  constexpr std::uint8_t kField7WithLength = (7U << 3U) | 2U;
  std::uint8_t prefix[16] = {kField7WithLength};
  const std::uint8_t* end =
      CodedOutputStream::WriteVarint64ToArray(bytes, prefix + 1);
  return {prefix, static_cast<std::size_t>(end - prefix)};
}

grpc::Slice sliceSharing(const Tensor& tensor)
{
  const auto release = [](void* held) { delete static_cast<Tensor*>(held); };
  return {
      const_cast<void*>(tensor.data()), tensor.bytes(), release,
      new Tensor(tensor)};
}

template <typename Message>
std::shared_ptr<Message> parse(grpc::ByteBuffer& bytes)
{
  auto message = std::make_shared<Message>();
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok() || !message->ParseFromZeroCopyStream(&reader)) {
    raise({"the server's answer is no message of Triton's protocol"});
  }
  return message;
}

TensorSpec specOf(const wire::TensorHeader& header)
{
  const auto type = typeNamed(header.type(), &TypeInfo::wire);
  if (!type) {
    raise(
        {"tensor \"", header.name(), "\" has the unknown type \"",
         header.type(), "\""});
  }
  TensorSpec spec;
  spec.name = header.name();
  spec.type = *type;
  spec.dims.assign(
      header.shape().data(), static_cast<std::size_t>(header.shape_size()));
  return spec;
}

Parameter parameterOf(const wire::Entry& entry)
{
  const wire::Value& value = entry.value();
  switch (value.kind_case()) {
    case wire::Value::kFlag:
      return {entry.key(), value.flag()};
    case wire::Value::kInteger:
      return {entry.key(), value.integer()};
    case wire::Value::kReal:
      return {entry.key(), value.real()};
    case wire::Value::kNatural:
      return {entry.key(), value.natural()};
    default:
      return {entry.key(), value.text()};
  }
}

Result resultOf(
    const wire::Response& response, const std::shared_ptr<const void>& owner)
{
  if (response.contents_size() != response.outputs_size()) {
    raise(
        {"the server's answer has ", response.outputs_size(),
         " output(s), and raw contents for ", response.contents_size()});
  }
  Tensors outputs;
  for (int i = 0; i < response.outputs_size(); ++i) {
    const TensorSpec spec = specOf(response.outputs(i));
    const std::string& bytes = response.contents(i);
    outputs.emplace_back(
        spec.name, spec.type, spec.dims, bytes.data(), bytes.size(), kHost,
        owner);
  }
  Parameters parameters;
  for (const wire::Entry& entry : response.parameters()) {
    if (entry.key() != "triton_final_response") {
      parameters.push_back(parameterOf(entry));
    }
  }
  return {std::move(outputs), std::move(parameters)};
}

}  // namespace

grpc::ByteBuffer encodeModelQuery(const ModelId& model)
{
  wire::ModelQuery query;
  query.set_name(model.name);
  query.set_version(versionOf(model));
  return bufferOf(query.SerializeAsString());
}

grpc::ByteBuffer encodeLoadQuery(const std::string& model)
{
  wire::LoadQuery query;
  query.set_name(model);
  return bufferOf(query.SerializeAsString());
}

grpc::ByteBuffer encodeEmpty()
{
  return bufferOf("");
}

grpc::ByteBuffer encodeRequest(const ClientCall& call)
{
  wire::Request request;
  request.set_model(call.model.name);
  request.set_version(versionOf(call.model));
  request.set_id(call.options.requestId);
  for (const Parameters& some :
       {call.options.parameters, reservedParameters(call.options)}) {
    for (const Parameter& parameter : some) {
      addEntry(request, parameter);
    }
  }
  for (const std::string& name : call.options.outputs) {
    request.add_outputs()->set_name(name);
  }
  std::vector<grpc::Slice> slices(1);
  for (const Tensor& input : call.pending->inputs()) {
    wire::TensorHeader& header = *request.add_inputs();
    header.set_name(input.name());
    header.set_type(nameOf(input.type()));
    header.mutable_shape()->Add(input.shape().begin(), input.shape().end());
    slices.push_back(contentsPrefix(input.bytes()));
    if (input.bytes() > 0) {
      slices.push_back(sliceSharing(input));
    }
  }
  slices[0] = grpc::Slice(request.SerializeAsString());
  grpc::ByteBuffer bytes(slices.data(), slices.size());
  if (bytes.Length() > INT_MAX) {
    refuse(
        {"a request of ", bytes.Length(),
         " bytes is over gRPC's limit of 2 GiB"});
  }
  return bytes;
}

bool decodeReadiness(grpc::ByteBuffer& bytes)
{
  return parse<wire::Readiness>(bytes)->ready();
}

ExpectedTensors decodeMetadata(grpc::ByteBuffer& bytes)
{
  const auto metadata = parse<wire::Metadata>(bytes);
  ExpectedTensors tensors;
  for (const wire::TensorHeader& input : metadata->inputs()) {
    tensors.inputs.push_back(specOf(input));
  }
  for (const wire::TensorHeader& output : metadata->outputs()) {
    tensors.outputs.push_back(specOf(output));
  }
  return tensors;
}

Result decodeResponse(grpc::ByteBuffer& bytes)
{
  const auto response = parse<wire::Response>(bytes);
  return resultOf(*response, response);
}

Result decodeStreamedResponse(grpc::ByteBuffer& bytes)
{
  const auto streamed = parse<wire::StreamedResponse>(bytes);
  if (!streamed->error().empty()) {
    raise(ErrorCode::Unknown, {streamed->error()});  // a stream gives no code
  }
  return resultOf(streamed->response(), streamed);
}

}  // namespace triton_pipeline::detail
