# Links an installed copy of NVIDIA's backend utilities.
function(_triton_pipeline_need_nvidia_mover)
  if(TARGET triton_pipeline_nvidia_mover)
    return()
  endif()
  list(APPEND CMAKE_PREFIX_PATH $ENV{TRITON_UTILS_PREFIX})
  foreach(package IN ITEMS TritonCommon TritonCore TritonBackend)
    find_package(${package} CONFIG QUIET)
    if(NOT ${package}_FOUND)
      message(FATAL_ERROR
        "TRITON_BACKEND_UTILS is ON, but no installed ${package} was found. Install NVIDIA's "
        "backend utilities (https://github.com/triton-inference-server/backend) and pass "
        "-DCMAKE_PREFIX_PATH=<prefix> or set TRITON_UTILS_PREFIX; or pass "
        "-DTRITON_BACKEND_UTILS=OFF, which needs nothing and serves the same pipeline.")
    endif()
  endforeach()

  set(utils TritonBackend::triton-backend-utils)
  get_target_property(needs ${utils} INTERFACE_LINK_LIBRARIES)
  if("CUDA::cudart" IN_LIST needs)
    find_package(CUDAToolkit REQUIRED)
  elseif(TRITON_PIPELINE_CUDA)
    message(WARNING "NVIDIA's utilities were built with TRITON_ENABLE_GPU=OFF, so tensors in GPU "
                    "memory will not move through them.")
  endif()

  _triton_pipeline_library(nvidia_mover -O1 hosts/triton/movers/nvidia.cc)
  target_compile_definitions(triton_pipeline_nvidia_mover PRIVATE TP_NVIDIA_HEADERS)
  target_link_libraries(triton_pipeline_nvidia_mover PUBLIC ${utils})

  # They call more of Triton than we do, and the link must know those names too.
  find_path(TRITON_CORE_INCLUDE_DIR triton/core/tritonbackend.h
            HINTS "${TritonCore_DIR}/../../../include" REQUIRED)
  set_property(GLOBAL PROPERTY TRITON_PIPELINE_NVIDIA_HEADERS
    "${TRITON_CORE_INCLUDE_DIR}/triton/core/tritonbackend.h"
    "${TRITON_CORE_INCLUDE_DIR}/triton/core/tritonserver.h")
endfunction()
