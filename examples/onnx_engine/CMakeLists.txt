cmake_minimum_required(VERSION 3.22)
project(onnx_engine LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" OFF)
set(TRITON_PIPELINE_ISOLATION process CACHE STRING "process or none")
include(runtime/runtime.cmake)

# conda-forge's package is onnxruntime-cpp. Name its prefix in CMAKE_PREFIX_PATH.
# Its CMake package names a folder that lacks the headers, so they are searched for.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h REQUIRED
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_library(pipeline OBJECT src/pipeline.cc src/values.cc)
target_include_directories(pipeline SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}")
target_link_libraries(pipeline PUBLIC triton_pipeline::headers "${ONNXRUNTIME_LIBRARY}")

triton_pipeline_add_backend(onnx_engine PIPELINE pipeline)
triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
