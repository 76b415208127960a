cmake_minimum_required(VERSION 3.22)
project(on_gpu LANGUAGES CXX)

set(TRITON_PIPELINE_CUDA ON)
include(../runtime/runtime.cmake)

add_library(kernels OBJECT kernels.cu)
target_link_libraries(kernels PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(on_gpu PIPELINE kernels DEVICE cuda MODELS ../guarded_models)
