cmake_minimum_required(VERSION 3.22)
project(reco LANGUAGES CXX)

if(WAY STREQUAL "project")
  set(TRITON_PIPELINE_CLIENT ON)
  add_subdirectory(.. frozen)
else()
  add_subdirectory(../frozen_client frozen_client)
endif()

add_executable(reco EXCLUDE_FROM_ALL ../client/remote.cc)
target_link_libraries(reco PRIVATE frozen::client)

# The gRPC runtime is slow to build, so this takes only the parts of the target that are headers.
add_library(compiled OBJECT ../client/remote.cc)
target_compile_options(compiled PRIVATE -O0)
target_link_libraries(compiled PRIVATE triton_pipeline::headers)
get_target_property(parts frozen::client INTERFACE_LINK_LIBRARIES)
foreach(part IN LISTS parts)
  get_target_property(type ${part} TYPE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    target_link_libraries(compiled PRIVATE ${part})
  endif()
endforeach()
