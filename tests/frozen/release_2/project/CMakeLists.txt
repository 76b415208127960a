cmake_minimum_required(VERSION 3.22)
project(frozen LANGUAGES CXX)

set(TRITON_PIPELINE_ISOLATION process CACHE STRING "none or process")
include(runtime/runtime.cmake)

add_library(pipeline OBJECT src/pipeline.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)

triton_pipeline_add_backend(frozen PIPELINE pipeline DEVICE cpu ISOLATION none
                            EXPORT Geometry tracking::)
triton_pipeline_add_backend(guarded PIPELINE pipeline MODELS guarded_models)
add_custom_target(everything)
add_dependencies(everything triton_backend run_pipeline triton_backend_guarded run_pipeline_guarded)

triton_pipeline_add_test(pipeline_test PIPELINE pipeline SOURCES tests/pipeline_test.cc)
set_target_properties(pipeline_test PROPERTIES CXX_STANDARD 20 CXX_STANDARD_REQUIRED ON)

# Quicker to compile. The runtime keeps the flags that it has in every other project.
target_compile_options(pipeline PRIVATE -O0)
target_compile_options(pipeline_test PRIVATE -O0)
