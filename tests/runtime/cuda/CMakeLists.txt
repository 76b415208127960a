# Libraries to preload into the server, and with nvcc, backend_gpu.
file(GLOB double_sources CONFIGURE_DEPENDS double/*.cc)
add_library(cuda_double MODULE ${double_sources})
set_target_properties(cuda_double PROPERTIES UNITY_BUILD ON)
target_compile_options(cuda_double PRIVATE -O0 -fno-sanitize=all)
# A test also loads it as its own CUDA runtime, beside whatever else is in the process.
target_link_options(cuda_double PRIVATE "LINKER:-Bsymbolic" -fno-sanitize=all)
target_link_libraries(cuda_double PRIVATE ${CMAKE_DL_LIBS})

add_library(spy MODULE spy.cc)
target_include_directories(spy PRIVATE "${RUNTIME}/src")
target_compile_options(spy PRIVATE -O0)
target_link_libraries(spy PRIVATE ${CMAKE_DL_LIBS})

if(TRITON_PIPELINE_CUDA)
  add_test_pipeline(gpu linked pipelines.cc kernels.cu)
  target_link_libraries(pipeline_gpu PUBLIC CUDA::cudart)
  target_link_libraries(pipeline_gpu INTERFACE $<TARGET_OBJECTS:pipeline_moving>)
endif()
