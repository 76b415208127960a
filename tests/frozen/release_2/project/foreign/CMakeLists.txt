# The ways to take the runtime into a project of one's own. It is only configured.
cmake_minimum_required(VERSION 3.22)
project(foreign LANGUAGES CXX)

if(WAY STREQUAL "package")
  find_package(TritonPipeline 0.2 REQUIRED)
elseif(WAY STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(template SOURCE_DIR "$ENV{TEMPLATE}")
  FetchContent_MakeAvailable(template)
elseif(WAY STREQUAL "folder")
  add_subdirectory(../runtime runtime)
elseif(WAY STREQUAL "project")
  add_subdirectory(.. frozen)
endif()

add_library(finder OBJECT ../src/pipeline.cc)
target_link_libraries(finder PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(finder PIPELINE finder MODELS ../guarded_models ISOLATION process)
