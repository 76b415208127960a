cmake_minimum_required(VERSION 3.22)
project(jets LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" OFF)
set(TRITON_PIPELINE_ISOLATION process CACHE STRING "process or none")
include(runtime/runtime.cmake)

# Debian's and Ubuntu's package is libfastjet-dev. For another copy, set CMAKE_PREFIX_PATH.
find_path(FASTJET_INCLUDE_DIR fastjet/ClusterSequence.hh REQUIRED)
find_library(FASTJET_LIBRARY fastjet REQUIRED)

add_library(pipeline OBJECT src/pipeline.cc)
target_include_directories(pipeline SYSTEM PRIVATE "${FASTJET_INCLUDE_DIR}")
target_link_libraries(pipeline PUBLIC triton_pipeline::headers "${FASTJET_LIBRARY}")

triton_pipeline_add_backend(jets PIPELINE pipeline)
triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
