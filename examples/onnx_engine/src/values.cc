#include "values.h"

#include <triton_pipeline/errors.h>

namespace {

constexpr std::pair<tp::DataType, ONNXTensorElementDataType> kTypes[] = {
    {tp::DataType::Bool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL},
    {tp::DataType::UInt8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8},
    {tp::DataType::UInt16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16},
    {tp::DataType::UInt32, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32},
    {tp::DataType::UInt64, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64},
    {tp::DataType::Int8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8},
    {tp::DataType::Int16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16},
    {tp::DataType::Int32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32},
    {tp::DataType::Int64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64},
    {tp::DataType::Float16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16},
    {tp::DataType::BFloat16, ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16},
    {tp::DataType::Float32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT},
    {tp::DataType::Float64, ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE},
};

}  // namespace

Ort::Value toValue(const tp::Tensor& tensor)
{
  const tp::Shape& shape = tensor.shape();
  const Ort::AllocatorWithDefaultOptions host;
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == tensor.type()) {
      // ONNX Runtime never writes to an input.
      return Ort::Value::CreateTensor(
          host.GetInfo(), const_cast<void*>(tensor.data()), tensor.bytes(),
          shape.begin(), shape.rank(), theirs);
    }
  }
  Ort::Value value = Ort::Value::CreateTensor(
      host, shape.begin(), shape.rank(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  std::size_t i = 0;
  for (const std::string_view text : tensor.values<tp::Bytes>()) {
    text.copy(
        value.GetResizedStringTensorElementBuffer(i++, text.size()),
        text.size());
  }
  return value;
}

tp::Tensor toTensor(const std::string& name, Ort::Value value)
{
  if (!value.IsTensor()) {
    throw tp::Error(
        "output " + name +
        " is a sequence or a map; leave it out of config.pbtxt");
  }
  const auto form = value.GetTensorTypeAndShapeInfo();
  tp::Shape shape;
  for (const std::int64_t extent : form.GetShape()) {
    shape.append(extent);
  }
  if (shape.rank() == 0) {
    shape.append(1);  // Triton has no scalars
  }
  if (form.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    std::vector<std::string> texts(form.GetElementCount());
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i] = value.GetStringTensorElement(i);
    }
    return {name, std::move(texts), shape};
  }
  for (const auto& [ours, theirs] : kTypes) {
    if (theirs == form.GetElementType()) {
      const auto owner = std::make_shared<Ort::Value>(std::move(value));
      return {
          name,
          ours,
          shape,
          owner->GetTensorRawData(),
          owner->GetTensorSizeInBytes(),
          tp::kHost,
          owner};
    }
  }
  throw tp::Error(
      "output " + name + " has a type that Triton lacks; cast it in the model");
}
