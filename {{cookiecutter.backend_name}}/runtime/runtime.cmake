# A generated project includes this after project(): the runtime of cmake/TritonPipeline.cmake, with
# defaults that suit such a project. Inside a larger project, that one's settings stand.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  option(BUILD_TESTING "Build the C++ tests" ON)
  option(TRITON_PIPELINE_INSTALL_IN_BACKENDS "Install the library in backends/<name>/" OFF)
endif()
# Whatever this folder builds ends up in a shared library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
enable_testing()
find_package(Threads REQUIRED)

if(TRITON_PIPELINE_CUDA)
  include("${CMAKE_CURRENT_LIST_DIR}/cmake/cuda.cmake")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/cmake/TritonPipeline.cmake")
# Here, so that the project's own code can use what these find.
if(TRITON_PIPELINE_CUDA)
  _triton_pipeline_need_cuda()
endif()
if(TRITON_BACKEND_UTILS)
  _triton_pipeline_need_nvidia_mover()
endif()
