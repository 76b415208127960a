# Gives the target triton_pipeline::headers, and
#   triton_pipeline_add_backend(<name> PIPELINE <object library>
#                               [MODELS <folder>] [DEVICE cpu|cuda] [ISOLATION none|process]
#                               [EXPORT <C++ names>])
#   triton_pipeline_add_test(<name> PIPELINE <object library> SOURCES <files>)
#   triton_pipeline_add_client(<name> MODELS <models.json>)
# These read TRITON_PIPELINE_CUDA, TRITON_PIPELINE_ISOLATION, TRITON_PIPELINE_CLIENT,
# TRITON_PIPELINE_INSTALL_IN_BACKENDS and TRITON_BACKEND_UTILS. Nothing is downloaded, and no setting
# of the including project is changed.
cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/version.cmake")

# A build has one runtime, however many of its parts bring a copy.
if(TARGET triton_pipeline_headers)
  get_property(_tp_first GLOBAL PROPERTY TRITON_PIPELINE_VERSION)
  if(_tp_first VERSION_LESS TRITON_PIPELINE_VERSION)
    message(FATAL_ERROR "This build already has triton_pipeline ${_tp_first}, which is older than "
                        "this ${TRITON_PIPELINE_VERSION}; update that copy, or add this one first.")
  endif()
  return()
endif()
set_property(GLOBAL PROPERTY TRITON_PIPELINE_VERSION ${TRITON_PIPELINE_VERSION})

include("${CMAKE_CURRENT_LIST_DIR}/libraries.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/nvidia_utils.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/cxx_runtime.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/link.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/client.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/targets.cmake")
