cmake_minimum_required(VERSION 3.22)
project(meter LANGUAGES CXX)
include(runtime/runtime.cmake)

add_library(pipeline OBJECT src/pipeline.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(meter PIPELINE pipeline)

# Two shared libraries of the project's own, one behind the other.
add_library(gain SHARED src/gain.cc)
add_library(calibration SHARED src/calibration.cc)
set_target_properties(gain PROPERTIES VERSION 1.2 SOVERSION 1)
target_link_libraries(calibration PRIVATE gain)
target_link_libraries(pipeline PUBLIC calibration)
