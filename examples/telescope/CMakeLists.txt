cmake_minimum_required(VERSION 3.22)
project(telescope LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" OFF)
set(TRITON_PIPELINE_ISOLATION process CACHE STRING "process or none")
include(runtime/runtime.cmake)

# One library holds two pipelines; each model's config says which one it runs.
add_library(pipeline OBJECT src/pipeline.cc src/geometry.cc src/finder.cc src/pixels.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)

triton_pipeline_add_backend(telescope PIPELINE pipeline)
triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
