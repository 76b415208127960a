cmake_minimum_required(VERSION 3.22)
project(frozen LANGUAGES CXX)

set(TRITON_PIPELINE_ISOLATION process)
include(runtime/runtime.cmake)

add_library(pipeline OBJECT src/pipeline.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(frozen PIPELINE pipeline)

add_executable(local client/local.cc)
target_link_libraries(local PRIVATE frozen::local)

# Quicker to compile. The runtime keeps the flags that it has in every other project.
target_compile_options(pipeline PRIVATE -O0)
target_compile_options(local PRIVATE -O0)
