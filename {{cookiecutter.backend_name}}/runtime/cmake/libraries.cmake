# The runtime's own targets. They are object libraries, because nothing refers to the entry
# points and an archive would drop them.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH _tp_root)
set_property(GLOBAL PROPERTY TRITON_PIPELINE_ROOT "${_tp_root}")

add_library(triton_pipeline_headers INTERFACE)
add_library(triton_pipeline::headers ALIAS triton_pipeline_headers)
target_include_directories(triton_pipeline_headers INTERFACE "${_tp_root}/include")
target_compile_features(triton_pipeline_headers INTERFACE cxx_std_17)
target_link_libraries(triton_pipeline_headers INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# _triton_pipeline_library(<part> <optimization> <globs under src/>...)
# Each part compiles as one unit, which is several times faster than file by file, and only
# what a request passes through is worth the time to optimize.
function(_triton_pipeline_library part optimization)
  get_property(root GLOBAL PROPERTY TRITON_PIPELINE_ROOT)
  string(REGEX REPLACE "([][*?])" "[\\1]" literal_root "${root}")
  list(TRANSFORM ARGN PREPEND "${literal_root}/src/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(target triton_pipeline_${part})
  add_library(${target} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_include_directories(${target} PRIVATE "${root}/src")
  target_link_libraries(${target} PRIVATE triton_pipeline_headers)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Debug>>:${optimization}>)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

_triton_pipeline_library(core -O2 core/*.cc)
_triton_pipeline_library(services -O1 services/*.cc replay/*.cc)
_triton_pipeline_library(adapter -O2 triton/*.cc)
_triton_pipeline_library(runner -O0 runner/*.cc)
_triton_pipeline_library(standalone -O0 standalone/*.cc)

# Two seams have two implementations each, and a build links one.
_triton_pipeline_library(builtin_mover -O1 movers/builtin.cc)
_triton_pipeline_library(borrowed_cuda -O1 cuda/borrowed.cc)

if(TRITON_PIPELINE_CUDA)
  _triton_pipeline_library(linked_cuda -O1 cuda/linked.cc)
  set(_tp_cudart CUDA::cudart)
  if(CMAKE_CUDA_RUNTIME_LIBRARY MATCHES "^[Ss][Tt]")
    set(_tp_cudart CUDA::cudart_static)
  endif()
  add_library(triton_pipeline_cudart INTERFACE)
  add_library(triton_pipeline::cudart ALIAS triton_pipeline_cudart)
  target_link_libraries(triton_pipeline_cudart INTERFACE ${_tp_cudart})
  target_link_libraries(triton_pipeline_linked_cuda PUBLIC triton_pipeline_cudart)
endif()

if(TRITON_BACKEND_UTILS)
  include("${CMAKE_CURRENT_LIST_DIR}/nvidia_utils.cmake")
endif()
