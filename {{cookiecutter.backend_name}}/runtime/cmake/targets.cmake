# The functions that a project calls.

# A backend that was renamed or removed must not linger here.
string(REGEX REPLACE "([][*?])" "[\\1]" _tp_records "${CMAKE_BINARY_DIR}")
file(GLOB _tp_records "${_tp_records}/triton_pipeline/*-*.txt")
if(_tp_records)
  file(REMOVE ${_tp_records})
endif()

# Readies a pipeline for linking, once, and gives `linked` or `borrowed` for its CUDA runtime.
function(_triton_pipeline_prepare result pipeline device)
  get_target_property(cuda ${pipeline} TRITON_PIPELINE_CUDA_KIND)
  if(NOT cuda OR device)
    get_target_property(kernels ${pipeline} SOURCES)
    list(FILTER kernels INCLUDE REGEX "\\.cu$")
    if(kernels AND NOT CMAKE_CUDA_COMPILER_LOADED)
      message(FATAL_ERROR "${pipeline} has .cu files; add CUDA to project()'s LANGUAGES.")
    endif()
    set(cuda borrowed)
    if(device MATCHES "^cuda$" OR (NOT device AND (kernels OR TRITON_PIPELINE_CUDA)))
      set(cuda linked)
      _triton_pipeline_need_cuda()
      target_link_libraries(${pipeline} PUBLIC triton_pipeline::cudart)
      if(CMAKE_CUDA_COMPILER_LOADED)
        target_compile_features(${pipeline} PUBLIC cuda_std_17)
      endif()
    endif()
    # Enough for a crash's report to give functions and lines, unless more is asked for.
    if(NOT " ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES " -g")
      get_target_property(inherited ${pipeline} COMPILE_OPTIONS)
      get_target_property(type ${pipeline} TYPE)
      if(NOT inherited MATCHES "(^|;)-g" AND NOT type MATCHES "^INTERFACE")
        set(lacks_lines $<NOT:$<CONFIG:Debug,RelWithDebInfo>>)
        target_compile_options(${pipeline} BEFORE PRIVATE
          $<$<AND:${lacks_lines},$<COMPILE_LANGUAGE:C,CXX,Fortran>>:-g1>
          $<$<AND:${lacks_lines},$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>>:-Xcompiler=-g1>)
      endif()
    endif()
    set_target_properties(${pipeline} PROPERTIES
      TRITON_PIPELINE_CUDA_KIND ${cuda} POSITION_INDEPENDENT_CODE ON)
  endif()
  set(${result} ${cuda} PARENT_SCOPE)
endfunction()

# One target makes a folder's model_repository/ for all its backends, since it removes what none of
# them has. Further arguments are the targets whose files go beside each model.
function(_triton_pipeline_add_models result suffix name models)
  get_property(target DIRECTORY PROPERTY TRITON_PIPELINE_MODELS_TARGET)
  if(NOT target)
    set(target triton_models${suffix})
    set_property(DIRECTORY PROPERTY TRITON_PIPELINE_MODELS_TARGET ${target})
    set(lists "")
    foreach(list IN ITEMS NAMES SOURCES LIBRARIES)
      list(APPEND lists "-D${list}=$<GENEX_EVAL:$<TARGET_PROPERTY:${target},BACKEND_${list}>>")
    endforeach()
    add_custom_target(${target} ALL
      COMMAND "${CMAKE_COMMAND}" ${lists} "-DDESTINATION=${CMAKE_CURRENT_BINARY_DIR}/model_repository"
              -DMIRROR=ON "-DPROJECT=${CMAKE_SOURCE_DIR}"
              -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/model_repository.cmake"
              > /dev/null  # it would report each RPATH that it sets
      VERBATIM)
  endif()
  foreach(part IN LISTS ARGN)
    set_property(TARGET ${target} APPEND PROPERTY BACKEND_NAMES "${name}")
    set_property(TARGET ${target} APPEND PROPERTY BACKEND_SOURCES "${models}")
    set_property(TARGET ${target} APPEND PROPERTY BACKEND_LIBRARIES "$<TARGET_FILE:${part}>")
    add_dependencies(${target} ${part})
  endforeach()
  set(${result} ${target} PARENT_SCOPE)
endfunction()

# CMake sets a file's RPATH as it installs it in lib/, and it is copied from there to each model. A
# shared library also stays there, for run_pipeline.
function(_triton_pipeline_install name models library)
  install(TARGETS ${library} LIBRARY DESTINATION lib RUNTIME DESTINATION lib)
  get_target_property(type ${library} TYPE)
  string(COMPARE EQUAL ${type} SHARED_LIBRARY stays)
  set(file "$<TARGET_FILE_NAME:${library}>")
  if(stays)
    set(file "$<TARGET_SONAME_FILE_NAME:${library}>")
  endif()
  set(backends "")
  if(TRITON_PIPELINE_INSTALL_IN_BACKENDS)
    set(backends "\$ENV{DESTDIR}\${prefix}/backends")
  endif()
  install(CODE "
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
    set(NAMES [==[${name}]==])
    set(SOURCES [==[${models}]==])
    set(PROJECT [==[${CMAKE_SOURCE_DIR}]==])
    set(BACKENDS \"${backends}\")
    set(DESTINATION \"\$ENV{DESTDIR}\${prefix}/model_repository\")
    set(LIBRARIES \"\$ENV{DESTDIR}\${prefix}/lib/${file}\")
    include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/model_repository.cmake]==])
    if(NOT ${stays})
      file(REMOVE \"\${LIBRARIES}\")
    endif()")
endfunction()

# So that a model's folder works wherever it is copied.
function(_triton_pipeline_install_own_libraries name models pipeline)
  _triton_pipeline_linked_items(items ${pipeline})
  foreach(item IN LISTS items)
    if(TARGET "${item}")
      get_target_property(type ${item} TYPE)
      get_target_property(imported ${item} IMPORTED)
      get_target_property(aliased ${item} ALIASED_TARGET)
      if(aliased)
        set(item ${aliased})
      endif()
      if(type MATCHES "^SHARED" AND NOT imported)
        _triton_pipeline_install(${name} "${models}" ${item})
      endif()
    endif()
  endforeach()
endfunction()

# The backend finds a library beside its model through $ORIGIN. The programs need each folder named.
function(_triton_pipeline_find_beside_models program pipeline models)
  string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${models}")
  file(GLOB found CONFIGURE_DEPENDS RELATIVE "${models}" "${pattern}/*/*.so" "${pattern}/*/*.so.*")
  list(FILTER found INCLUDE REGEX /)
  list(TRANSFORM found REPLACE "/.*" "")
  list(REMOVE_DUPLICATES found)
  foreach(model IN LISTS found)
    set_property(TARGET ${pipeline} APPEND PROPERTY TRITON_PIPELINE_FOLDERS "${models}/${model}")
    set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH
                 "$ORIGIN/../model_repository/${model}")
  endforeach()
endfunction()

# Makes libtriton_<name>.so, run_pipeline, and model_repository/ in this folder's build tree, and
# installs the last two. After a build's first backend, the program is run_pipeline_<name>.
function(triton_pipeline_add_backend name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PIPELINE;MODELS;DEVICE;ISOLATION" EXPORT)
  if(NOT TARGET "${arg_PIPELINE}" OR NOT "${arg_DEVICE}" MATCHES "^(cpu|cuda|)$")
    message(FATAL_ERROR "Write: triton_pipeline_add_backend(${name} PIPELINE <object library> "
                        "[MODELS <folder>] [DEVICE cpu|cuda] [ISOLATION none|process] "
                        "[EXPORT <C++ names>])")
  endif()
  if(NOT DEFINED arg_ISOLATION)
    set(arg_ISOLATION "${TRITON_PIPELINE_ISOLATION}")
  endif()
  if("${arg_ISOLATION}" STREQUAL "" AND CMAKE_CXX_FLAGS MATCHES "-stdlib=libc[+][+]")
    set(arg_ISOLATION process)  # launchers/in_process.cc says why
  endif()
  if(NOT "${arg_ISOLATION}" MATCHES "^(none|process|)$")
    message(FATAL_ERROR "The isolation of ${name} is \"${arg_ISOLATION}\"; write none or process.")
  endif()
  get_property(names GLOBAL PROPERTY TRITON_PIPELINE_BACKENDS)
  if(name IN_LIST names)
    message(FATAL_ERROR "This build already has a backend named ${name}; rename one.")
  endif()
  set_property(GLOBAL APPEND PROPERTY TRITON_PIPELINE_BACKENDS ${name})
  set(models "${CMAKE_CURRENT_SOURCE_DIR}/model_repository")
  if(DEFINED arg_MODELS)
    cmake_path(ABSOLUTE_PATH arg_MODELS NORMALIZE OUTPUT_VARIABLE models)
    string(REGEX REPLACE "/$" "" models "${models}")
    if(NOT IS_DIRECTORY "${models}")
      message(FATAL_ERROR "MODELS: ${models} is not a folder; name the one that holds the models.")
    endif()
  endif()
  _triton_pipeline_prepare(cuda ${arg_PIPELINE} "${arg_DEVICE}")
  set_property(TARGET ${arg_PIPELINE} APPEND PROPERTY TRITON_PIPELINE_EXPORT ${arg_EXPORT})
  set(mover builtin)
  if(TRITON_BACKEND_UTILS)
    set(mover nvidia)
    _triton_pipeline_need_nvidia_mover()
  endif()
  set(suffix "")
  if(TARGET triton_backend OR TARGET run_pipeline OR TARGET triton_models)
    set(suffix _${name})
  endif()

  set(library triton_backend${suffix})
  add_library(${library} MODULE)
  set(parts ${library})
  set(worker_file "")
  if("${arg_ISOLATION}" MATCHES "^process$")
    set(worker triton_worker${suffix})
    add_executable(${worker})
    _triton_pipeline_link_worker(${worker} ${arg_PIPELINE} ${cuda})
    _triton_pipeline_link_proxy(${library} ${worker} ${name} ${cuda} ${mover})
    set_target_properties(${worker} PROPERTIES OUTPUT_NAME triton_${name}_worker DEBUG_POSTFIX "")
    list(APPEND parts ${worker})
    set(worker_file "$<TARGET_FILE:${worker}>")
  else()
    _triton_pipeline_link_backend(${library} ${arg_PIPELINE} ${cuda} ${mover} ${arg_EXPORT})
    # In the server, the runtime's own code is a measurable share of a very short request.
    foreach(part IN ITEMS engine in_process)
      target_compile_options(triton_pipeline_${part} PRIVATE "$<$<NOT:$<CONFIG:Debug>>:-O2;-fno-plt>")
    endforeach()
  endif()
  # Triton looks for this very name, whatever the project's CMAKE_DEBUG_POSTFIX.
  set_target_properties(${library} PROPERTIES OUTPUT_NAME triton_${name} DEBUG_POSTFIX "")
  set_property(TARGET ${parts} APPEND PROPERTY BUILD_RPATH "$ORIGIN")
  set_property(TARGET ${parts} APPEND PROPERTY INSTALL_RPATH "$ORIGIN" "$ORIGIN/../../lib")

  set(program run_pipeline${suffix})
  add_executable(${program})
  _triton_pipeline_link_standalone(${program} ${arg_PIPELINE} ${cuda} ${name})
  set_property(TARGET ${program} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib")
  _triton_pipeline_find_beside_models(${program} ${arg_PIPELINE} "${models}")
  _triton_pipeline_add_callers(${name} ${arg_PIPELINE} ${cuda} ${program} "${models}")

  _triton_pipeline_add_models(repository "${suffix}" ${name} "${models}" ${parts})
  install(TARGETS ${program} RUNTIME DESTINATION bin)
  foreach(part IN LISTS parts)
    _triton_pipeline_install(${name} "${models}" ${part})
  endforeach()
  cmake_language(EVAL CODE "cmake_language(DEFER CALL
    _triton_pipeline_install_own_libraries ${name} [==[${models}]==] ${arg_PIPELINE})")

  # Where `dev` finds all this, whatever the generator and the output folders.
  file(GENERATE OUTPUT "${CMAKE_BINARY_DIR}/triton_pipeline/${name}-$<CONFIG>.txt" CONTENT "format=1
name=${name}
config=$<CONFIG>
source=${CMAKE_CURRENT_SOURCE_DIR}
models=${models}
repository=${CMAKE_CURRENT_BINARY_DIR}/model_repository
library=$<TARGET_FILE:${library}>
worker=${worker_file}
program=$<TARGET_FILE:${program}>
targets=${repository} ${program}
")
endfunction()

# A program that drives the pipeline through tp::Runner. Exit status 77 means skipped.
function(triton_pipeline_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" PIPELINE SOURCES)
  if(DEFINED BUILD_TESTING AND NOT BUILD_TESTING)
    return()
  endif()
  _triton_pipeline_prepare(cuda ${arg_PIPELINE} "")
  add_executable(${name} ${arg_SOURCES})
  _triton_pipeline_link_core(${name} ${arg_PIPELINE} ${cuda})
  target_link_libraries(${name} PRIVATE triton_pipeline_runner)
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS triton_pipeline)
endfunction()
