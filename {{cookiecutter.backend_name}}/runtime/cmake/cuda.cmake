# Turns CUDA on without asking a GPU, so that a login node can build.
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(TRITON_PIPELINE_NVCC nvcc HINTS "${CUDAToolkit_ROOT}"
               PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
  if(NOT TRITON_PIPELINE_NVCC)
    message(FATAL_ERROR "nvcc was not found. Install the CUDA toolkit, then put nvcc on PATH "
                        "or pass -DCMAKE_CUDA_COMPILER=/path/to/nvcc.")
  endif()
  set(CMAKE_CUDA_COMPILER "${TRITON_PIPELINE_NVCC}" CACHE FILEPATH "The CUDA compiler")
endif()

# Every toolkit from 10 on knows 7.5, and the driver compiles its PTX for any later GPU.
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "GPUs to compile for, as in 80;90")
  else()
    set(CMAKE_CUDA_ARCHITECTURES 75)
  endif()
endif()
# Shared, as NVIDIA's utilities and the server link it.
if(NOT DEFINED CMAKE_CUDA_RUNTIME_LIBRARY)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
