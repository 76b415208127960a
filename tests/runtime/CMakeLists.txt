# One build of the runtime, and the small pipelines that test it. Tests ask for the targets that
# they need: for each pipelines/<name>.cc, backend_<name>, run_<name>, worker_<name>,
# proxy_<name>_<mover> and, with
# TRITON_UTILS_PREFIX, backend_<name>_nvidia; and for each programs/<name>.cc, <name>.
cmake_minimum_required(VERSION 3.22)
project(runtime_tests LANGUAGES CXX)

option(TRITON_PIPELINE_CUDA "Also build the tests that need nvcc" OFF)
option(TRITON_BACKEND_UTILS "Also build backends on NVIDIA's utilities" OFF)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror>")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(RUNTIME "${CMAKE_CURRENT_SOURCE_DIR}/../../{{cookiecutter.backend_name}}/runtime")
cmake_path(NORMAL_PATH RUNTIME)
include("${RUNTIME}/runtime.cmake")

# A user's warning flags reach the runtime too.
foreach(part IN ITEMS engine in_process runner standalone proxy worker)
  target_compile_options(triton_pipeline_${part} PRIVATE -Wpedantic -Wshadow)
endforeach()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/out")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/out")

set(movers builtin)
if(TRITON_BACKEND_UTILS)
  list(APPEND movers nvidia)
endif()

# `cuda` is linked or borrowed. Unoptimized, with bounds checks: they compile in half the time.
function(add_test_pipeline name cuda)
  add_library(pipeline_${name} OBJECT ${ARGN})
  target_link_libraries(pipeline_${name} PUBLIC triton_pipeline::headers)
  target_compile_options(pipeline_${name} PRIVATE -O0 -g1 -UNDEBUG)

  add_library(backend_${name} MODULE)
  _triton_pipeline_link_backend(backend_${name} pipeline_${name} ${cuda} builtin)
  if(TRITON_BACKEND_UTILS)
    add_library(backend_${name}_nvidia MODULE)
    _triton_pipeline_link_backend(backend_${name}_nvidia pipeline_${name} ${cuda} nvidia)
  endif()
  add_executable(worker_${name})
  _triton_pipeline_link_worker(worker_${name} pipeline_${name} ${cuda})
  foreach(mover IN LISTS movers)
    add_library(proxy_${name}_${mover} MODULE)
    _triton_pipeline_link_proxy(proxy_${name}_${mover} worker_${name} ${name} ${cuda} ${mover})
  endforeach()
  add_executable(run_${name})
  _triton_pipeline_link_standalone(run_${name} pipeline_${name} ${cuda} ${name})
endfunction()

# Half of a pipeline's time to compile would go to this header.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
add_test_pipeline(empty borrowed "${PROJECT_BINARY_DIR}/empty.cc")
target_precompile_headers(pipeline_empty PRIVATE <triton_pipeline/pipeline.h>)

file(GLOB pipelines CONFIGURE_DEPENDS pipelines/*.cc)
foreach(source IN LISTS pipelines)
  cmake_path(GET source STEM name)
  add_test_pipeline(${name} borrowed "${source}")
  target_precompile_headers(pipeline_${name} REUSE_FROM pipeline_empty)
endforeach()

# Each holds its pipelines, and a main that drives them through tp::Runner.
file(GLOB programs CONFIGURE_DEPENDS programs/*.cc "${PROJECT_BINARY_DIR}/generated/*.cc")
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_include_directories(${name} PRIVATE programs)
  target_compile_options(${name} PRIVATE -O0 -UNDEBUG)
  _triton_pipeline_link_core(${name} triton_pipeline::headers borrowed)
  target_link_libraries(${name} PRIVATE triton_pipeline_runner)
endforeach()

file(GLOB parts CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(part IN LISTS parts)
  cmake_path(GET part PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
