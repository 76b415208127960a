# The runtime's own targets. They are object libraries, because nothing refers to the entry
# points and an archive would drop them.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH _tp_root)
set_property(GLOBAL PROPERTY TRITON_PIPELINE_ROOT "${_tp_root}")

find_package(Threads REQUIRED)
add_library(triton_pipeline_headers INTERFACE)
add_library(triton_pipeline::headers ALIAS triton_pipeline_headers)
target_include_directories(triton_pipeline_headers INTERFACE "${_tp_root}/include")
target_compile_features(triton_pipeline_headers INTERFACE cxx_std_17)
target_link_libraries(triton_pipeline_headers INTERFACE Threads::Threads ${CMAKE_DL_LIBS})

# _triton_pipeline_library(<part> <optimization> <globs under src/>... [EXCEPT <regex>] [ARCHIVE])
# Each part compiles as one unit, which is several times faster than file by file: any
# unit spends two seconds on the standard headers. So parts are not layers. What runs only without a
# server is not worth the time to optimize.
function(_triton_pipeline_library part optimization)
  cmake_parse_arguments(PARSE_ARGV 2 arg ARCHIVE EXCEPT "")
  get_property(root GLOBAL PROPERTY TRITON_PIPELINE_ROOT)
  string(REGEX REPLACE "([][*?])" "[\\1]" literal_root "${root}")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "${literal_root}/src/")
  file(GLOB sources CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/(${arg_EXCEPT})\\.cc$")
  endif()
  set(target triton_pipeline_${part})
  set(type OBJECT)
  if(arg_ARCHIVE)
    set(type STATIC)
  endif()
  add_library(${target} ${type} EXCLUDE_FROM_ALL ${sources})
  # Before the including project's own folders, which may hold a core/ too.
  target_include_directories(${target} BEFORE PRIVATE "${root}/src")
  target_link_libraries(${target} PRIVATE triton_pipeline_headers)
  target_compile_options(${target} PRIVATE "$<$<NOT:$<CONFIG:Debug>>:${optimization}>")
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# -O2 takes half as long again to compile, and beside a worker's cost no client could measure its gain.
_triton_pipeline_library(engine -O1 core/*.cc tensor/*.cc calls/*.cc model/*.cc services/*.cc
                         crash/*.cc device/*.cc engine/*.cc EXCEPT npy_reader)
_triton_pipeline_library(runner -O0 hosts/local/*.cc tensor/npy_reader.cc tools/*.cc EXCEPT main)
_triton_pipeline_library(standalone -O0 tools/main.cc)
_triton_pipeline_library(worker -O1 hosts/process/*.cc hosts/process/worker/*.cc)

# Three seams have two implementations each, and a backend links one. Those that need something
# installed are made when they are first asked for.
_triton_pipeline_library(in_process -O1 hosts/triton/*.cc
                         hosts/triton/launchers/in_process.cc hosts/triton/launchers/symbols.cc)
_triton_pipeline_library(proxy -O1 hosts/triton/*.cc hosts/triton/launchers/worker.cc
                         hosts/process/*.cc hosts/process/proxy/*.cc)
_triton_pipeline_library(builtin_mover -O1 hosts/triton/movers/builtin.cc)
_triton_pipeline_library(borrowed_cuda -O1 device/cuda/borrowed.cc)

function(_triton_pipeline_need_cuda)
  if(TARGET triton_pipeline_linked_cuda)
    return()
  endif()
  find_package(CUDAToolkit REQUIRED)
  _triton_pipeline_library(linked_cuda -O1 device/cuda/linked.cc)
  # Shared, as NVIDIA's utilities and the server link it, unless the project says otherwise.
  set(linkage Shared)
  set(library CUDA::cudart)
  if(CMAKE_CUDA_RUNTIME_LIBRARY MATCHES "^[Ss][Tt]")
    set(linkage Static)
    set(library CUDA::cudart_static)
  endif()
  set_property(GLOBAL PROPERTY TRITON_PIPELINE_CUDA_LINKAGE ${linkage})
  add_library(triton_pipeline_cudart INTERFACE)
  add_library(triton_pipeline::cudart ALIAS triton_pipeline_cudart)
  target_link_libraries(triton_pipeline_cudart INTERFACE ${library})
  target_link_libraries(triton_pipeline_linked_cuda PUBLIC triton_pipeline_cudart)
endfunction()
