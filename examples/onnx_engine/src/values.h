// Between our tensors and ONNX Runtime's. Only strings are copied.
#pragma once

#include <onnxruntime_cxx_api.h>
#include <triton_pipeline/tensor.h>

namespace tp = triton_pipeline;

// The value borrows the tensor's memory.
Ort::Value toValue(const tp::Tensor& tensor);

// The tensor keeps the value alive.
tp::Tensor toTensor(const std::string& name, Ort::Value value);
