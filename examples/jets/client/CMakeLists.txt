# Stands for an experiment's framework, which has the backend's project as one of its parts.
cmake_minimum_required(VERSION 3.22)
project(reconstruction LANGUAGES CXX)
set(CMAKE_BUILD_TYPE Release)

set(TRITON_PIPELINE_CLIENT ON)
add_subdirectory(.. jets)

add_executable(event_loop event_loop.cc)
target_link_libraries(event_loop PRIVATE jets::client jets::local)
