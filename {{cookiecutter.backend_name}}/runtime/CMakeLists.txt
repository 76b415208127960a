# For add_subdirectory and FetchContent. Built by itself, it installs the package that
# find_package(TritonPipeline) finds. cmake/TritonPipeline.cmake says what all three give.
cmake_minimum_required(VERSION 3.22)
include(cmake/version.cmake)
project(TritonPipeline VERSION ${TRITON_PIPELINE_VERSION} LANGUAGES CXX)

include(cmake/TritonPipeline.cmake)

if(PROJECT_IS_TOP_LEVEL)
  # The package is source: the runtime must be compiled with each pipeline's compiler and flags.
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(TritonPipelineConfigVersion.cmake
    COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
  file(CONFIGURE OUTPUT TritonPipelineConfig.cmake @ONLY CONTENT
    [[include("${CMAKE_CURRENT_LIST_DIR}/cmake/TritonPipeline.cmake")]])
  install(DIRECTORY cmake include src DESTINATION share/TritonPipeline)
  install(FILES LICENSE "${PROJECT_BINARY_DIR}/TritonPipelineConfig.cmake"
                "${PROJECT_BINARY_DIR}/TritonPipelineConfigVersion.cmake"
          DESTINATION share/TritonPipeline)
endif()
