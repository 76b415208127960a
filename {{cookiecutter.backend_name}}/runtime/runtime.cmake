# Include this after project(). It gives the target triton_pipeline::headers, and
#   triton_pipeline_add_backend(<name> PIPELINE <object library> [EXPORT <C++ names>])
#   triton_pipeline_add_test(<name> PIPELINE <object library> SOURCES <files>)
# It reads TRITON_PIPELINE_CUDA and TRITON_BACKEND_UTILS, and downloads nothing.
include_guard(GLOBAL)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Whatever the project builds ends up in a shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
option(BUILD_TESTING "Build the C++ tests" ON)
enable_testing()
find_package(Threads REQUIRED)

if(TRITON_PIPELINE_CUDA)
  include("${CMAKE_CURRENT_LIST_DIR}/cmake/cuda.cmake")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/cmake/libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cmake/link.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cmake/targets.cmake")
