// Calls and their answers, to and from the protocol's bytes.
#pragma once

#include <grpcpp/support/byte_buffer.h>

#include "client/transport.h"

namespace triton_pipeline::detail {

grpc::ByteBuffer encodeModelQuery(const ModelId& model);
grpc::ByteBuffer encodeLoadQuery(const std::string& model);
grpc::ByteBuffer encodeEmpty();

// It shares the inputs' memory.
grpc::ByteBuffer encodeRequest(const ClientCall& call);

// These throw where the bytes make no sense, or a tensor has the wrong size.
bool decodeReadiness(grpc::ByteBuffer& bytes);
ExpectedTensors decodeMetadata(grpc::ByteBuffer& bytes);
Result decodeResponse(grpc::ByteBuffer& bytes);

// Also throws the error that a stream sends in place of a response.
Result decodeStreamedResponse(grpc::ByteBuffer& bytes);

}  // namespace triton_pipeline::detail
