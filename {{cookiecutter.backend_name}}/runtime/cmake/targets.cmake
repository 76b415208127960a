# The functions that a project calls.
set_property(GLOBAL PROPERTY TRITON_PIPELINE_CUDA_KIND borrowed)
if(TRITON_PIPELINE_CUDA)
  set_property(GLOBAL PROPERTY TRITON_PIPELINE_CUDA_KIND linked)
endif()

# Makes libtriton_<name>.so, run_pipeline, and model_repository/ in the build tree, and installs
# the last two.
function(triton_pipeline_add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PIPELINE EXPORT)
  if(NOT TARGET "${arg_PIPELINE}")
    message(FATAL_ERROR "Write: triton_pipeline_add_backend(${name} PIPELINE <object library>)")
  endif()
  get_property(cuda GLOBAL PROPERTY TRITON_PIPELINE_CUDA_KIND)
  set(mover builtin)
  if(TRITON_BACKEND_UTILS)
    set(mover nvidia)
  endif()
  if(TRITON_PIPELINE_CUDA)
    target_compile_features(${arg_PIPELINE} PUBLIC cuda_std_17)
    target_link_libraries(${arg_PIPELINE} PUBLIC triton_pipeline::cudart)
  endif()

  add_library(triton_backend MODULE)
  _triton_pipeline_link_backend(triton_backend ${arg_PIPELINE} ${cuda} ${mover} ${arg_EXPORT})
  set_target_properties(triton_backend PROPERTIES OUTPUT_NAME triton_${name})
  set_property(TARGET triton_backend APPEND PROPERTY INSTALL_RPATH "$ORIGIN" "$ORIGIN/../../lib")

  add_executable(run_pipeline)
  _triton_pipeline_link_standalone(run_pipeline ${arg_PIPELINE} ${cuda} ${name})
  set_property(TARGET run_pipeline APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/model_repository.cmake")
  set(models "${CMAKE_CURRENT_SOURCE_DIR}/model_repository")
  add_custom_target(triton_models ALL
    COMMAND "${CMAKE_COMMAND}" "-DNAME=${name}" "-DSOURCE=${models}"
            "-DDESTINATION=${CMAKE_CURRENT_BINARY_DIR}/model_repository"
            "-DLIBRARY=$<TARGET_FILE:triton_backend>" -DMIRROR=ON -P "${script}"
    VERBATIM)
  add_dependencies(triton_models triton_backend)

  # Where `dev` finds all this, whatever the generator and the output folders.
  file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/triton_pipeline/${name}-$<CONFIG>.txt" CONTENT "format=1
name=${name}
config=$<CONFIG>
source=${CMAKE_CURRENT_SOURCE_DIR}
models=${models}
repository=${CMAKE_CURRENT_BINARY_DIR}/model_repository
library=$<TARGET_FILE:triton_backend>
program=$<TARGET_FILE:run_pipeline>
targets=triton_models run_pipeline
")

  # CMake sets the library's RPATH as it installs it in lib/; it is copied from there.
  install(TARGETS triton_backend LIBRARY DESTINATION lib)
  install(TARGETS run_pipeline RUNTIME DESTINATION bin)
  install(CODE "
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
    set(NAME [==[${name}]==])
    set(SOURCE [==[${models}]==])
    set(DESTINATION \"\$ENV{DESTDIR}\${prefix}/model_repository\")
    set(LIBRARY \"\$ENV{DESTDIR}\${prefix}/lib/$<TARGET_FILE_NAME:triton_backend>\")
    include([==[${script}]==])
    file(REMOVE \"\${LIBRARY}\")")
endfunction()

# A program that drives the pipeline through tp::Runner. Exit status 77 means skipped.
function(triton_pipeline_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PIPELINE SOURCES)
  if(NOT BUILD_TESTING)
    return()
  endif()
  get_property(cuda GLOBAL PROPERTY TRITON_PIPELINE_CUDA_KIND)
  add_executable(${name} ${arg_SOURCES})
  _triton_pipeline_link_core(${name} ${arg_PIPELINE} ${cuda})
  target_link_libraries(${name} PRIVATE triton_pipeline_runner)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
