cmake_minimum_required(VERSION 3.22)
project(frozen LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" OFF)
include(runtime/runtime.cmake)

add_library(pipeline OBJECT src/pipeline.cc src/features.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)

triton_pipeline_add_backend(frozen PIPELINE pipeline)

triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
