cmake_minimum_required(VERSION 3.22)
project({{ cookiecutter.backend_name }} LANGUAGES CXX)

option(TRITON_BACKEND_UTILS "Move tensors with NVIDIA's installed backend utilities" {{ "ON" if cookiecutter.backend_utils == "nvidia" else "OFF" }})
# With `process`, the pipeline runs in workers: each has its own globals, and a crash fails one
# request. With `none` it runs in the server, and must be thread-safe.
if(PROJECT_IS_TOP_LEVEL)
  set(TRITON_PIPELINE_ISOLATION {{ cookiecutter.isolation }} CACHE STRING "process or none")
elseif(NOT DEFINED TRITON_PIPELINE_ISOLATION)
  set(TRITON_PIPELINE_ISOLATION {{ cookiecutter.isolation }})  # not cached: that would reach the other backends
endif()
{%- if cookiecutter.device == "cuda" %}
set(TRITON_PIPELINE_CUDA ON)
{%- endif %}
include(runtime/runtime.cmake)

# Your sources and libraries go on this target:
#   find_package(Eigen3 REQUIRED)
#   target_link_libraries(pipeline PUBLIC Eigen3::Eigen)
add_library(pipeline OBJECT src/pipeline.cc{{ " src/kernels.cu" if cookiecutter.device == "cuda" else "" }})
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)

# Makes the backend's library, build/model_repository/ and build/run_pipeline.
triton_pipeline_add_backend({{ cookiecutter.backend_name }} PIPELINE pipeline)

triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
