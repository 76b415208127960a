# The hand-written backends that ours is measured against.
cmake_minimum_required(VERSION 3.22)
project(peers LANGUAGES CXX)

set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# It takes nothing from the runtime but the declarations of Triton's functions.
add_library(triton_floor MODULE floor.cc)
target_include_directories(triton_floor PRIVATE "../../{{cookiecutter.backend_name}}/runtime/src")

if(NOT "$ENV{TRITON_UTILS_PREFIX}" STREQUAL "")
  list(APPEND CMAKE_PREFIX_PATH "$ENV{TRITON_UTILS_PREFIX}")
  find_package(CUDAToolkit QUIET) # utilities built for GPUs name it without finding it
  foreach(package IN ITEMS Threads TritonCommon TritonCore TritonBackend)
    find_package(${package} REQUIRED)
  endforeach()
  add_library(triton_usual MODULE usual.cc)
  target_link_libraries(triton_usual PRIVATE TritonBackend::triton-backend-utils)
endif()

option(WITH_CUDA "Build the CUDA backend too" OFF)
if(WITH_CUDA)
  # For the compiler and the GPUs that a generated project would choose.
  include("../../{{cookiecutter.backend_name}}/runtime/cmake/cuda.cmake")
  add_library(triton_cuda_floor MODULE cuda_floor.cc ../cuda_echo/src/kernels.cu)
  target_include_directories(triton_cuda_floor PRIVATE "../../{{cookiecutter.backend_name}}/runtime/src")
  target_link_libraries(triton_cuda_floor PRIVATE CUDA::cudart)
endif()
