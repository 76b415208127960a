cmake_minimum_required(VERSION 3.22)
project(boxes LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" OFF)
set(TRITON_PIPELINE_ISOLATION process CACHE STRING "process or none")
include(runtime/runtime.cmake)

# Debian's and Ubuntu's package is libturbojpeg0-dev. For another copy, set CMAKE_PREFIX_PATH.
find_path(TURBOJPEG_INCLUDE_DIR turbojpeg.h REQUIRED)
find_library(TURBOJPEG_LIBRARY turbojpeg REQUIRED)

add_library(pipeline OBJECT src/pipeline.cc src/picture.cc src/detector.cc)
target_include_directories(pipeline SYSTEM PRIVATE "${TURBOJPEG_INCLUDE_DIR}")
target_link_libraries(pipeline PUBLIC triton_pipeline::headers "${TURBOJPEG_LIBRARY}")

triton_pipeline_add_backend(boxes PIPELINE pipeline)
triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
