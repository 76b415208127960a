# Linking a pipeline into a backend library or a program.
include(CheckLinkerFlag)
check_linker_flag(CXX "LINKER:--ignore-unresolved-symbol=main" TRITON_PIPELINE_STRICT_LINK)

# For the host's linker only, not nvcc's. The option may hold a path with commas.
function(_triton_pipeline_host_link_option target option)
  string(REPLACE "," "$<COMMA>" option "${option}")
  target_link_options(${target} PRIVATE "$<HOST_LINK:${option}>")
endfunction()

# Triton's functions come from the server, at load. Any other undefined symbol is the author's
# mistake, and should fail the link instead.
function(_triton_pipeline_forbid_undefined target)
  # Clang leaves a sanitizer's symbols to the program.
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  get_target_property(options ${target} LINK_OPTIONS)
  set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} ${options}")
  if(NOT TRITON_PIPELINE_STRICT_LINK OR flags MATCHES "-fsanitize")
    return()
  endif()
  get_property(root GLOBAL PROPERTY TRITON_PIPELINE_ROOT)
  get_property(nvidia_headers GLOBAL PROPERTY TRITON_PIPELINE_NVIDIA_HEADERS)
  set(arguments "-Wl,-z,defs\n")
  foreach(header IN LISTS nvidia_headers ITEMS "${root}/src/hosts/triton/api.h")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
    file(READ "${header}" text)
    string(REGEX MATCHALL "TRITON(SERVER|BACKEND)_[A-Za-z0-9]+\\(" names "${text}")
    list(TRANSFORM names REPLACE "(.*)\\(" "-Wl,--ignore-unresolved-symbol=\\1\n")
    string(APPEND arguments ${names})
  endforeach()
  set(file "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.link-arguments")
  file(CONFIGURE OUTPUT "${file}" CONTENT "${arguments}")
  _triton_pipeline_host_link_option(${target} "@${file}")
endfunction()

# What depends on the pipeline's libraries and its backend, which a folder may name in any order.
function(_triton_pipeline_finish_link target pipeline)
  _triton_pipeline_use_newest_libstdcxx(${target})
  get_target_property(type ${target} TYPE)
  get_property(folders TARGET ${pipeline} PROPERTY TRITON_PIPELINE_FOLDERS)
  if(type MATCHES "^INTERFACE")
    _triton_pipeline_pass_on_rpath(${target} ${folders})
  elseif(type MATCHES "^EXECUTABLE$")
    set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH ${folders})
    get_property(names TARGET ${pipeline} PROPERTY TRITON_PIPELINE_EXPORT)
    if(names)
      _triton_pipeline_list_symbols(${target} --dynamic-list "" "" ${names})
    endif()
  endif()
endfunction()

# `cuda` is linked or borrowed. DT_RPATH, unlike DT_RUNPATH, also finds a library's own
# dependencies.
function(_triton_pipeline_link_core target pipeline cuda)
  target_link_libraries(${target} PRIVATE ${pipeline} triton_pipeline_engine triton_pipeline_${cuda}_cuda)
  target_link_options(${target} PRIVATE "LINKER:--disable-new-dtags")
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(cuda MATCHES "^linked$")
    get_property(linkage GLOBAL PROPERTY TRITON_PIPELINE_CUDA_LINKAGE)
    set_target_properties(${target} PROPERTIES CUDA_RUNTIME_LIBRARY ${linkage})
  endif()
  get_target_property(separable ${pipeline} CUDA_SEPARABLE_COMPILATION)
  if(separable)
    set_target_properties(${target} PROPERTIES CUDA_RESOLVE_DEVICE_SYMBOLS ON)
  endif()
  cmake_language(EVAL CODE
    "cmake_language(DEFER CALL _triton_pipeline_finish_link ${target} ${pipeline})")
endfunction()

# Gives the linker's `option` a file that lists the C++ names in ARGN between `first` and `last`.
function(_triton_pipeline_list_symbols target option first last)
  set(names "")
  foreach(name IN LISTS ARGN)
    string(APPEND names "  extern \"C++\" { *${name}*; };\n")
  endforeach()
  set(file "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.exports")
  file(CONFIGURE OUTPUT "${file}" CONTENT "{\n${first}\n${names}${last}\n};\n")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${file}")
  _triton_pipeline_host_link_option(${target} "SHELL:-Xlinker \"${option}=${file}\"")
endfunction()

# What the runtime cannot know of its backend. Further arguments are the C++ names that it exports.
function(_triton_pipeline_add_facts target name cuda)
  string(COMPARE EQUAL "${cuda}" linked uses_cuda)
  string(COMPARE NOTEQUAL "${ARGN}" "" exports_names)
  set(source "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.facts.cc")
  file(CONFIGURE OUTPUT "${source}" CONTENT "namespace triton_pipeline::detail {
extern const char* const kBackendName = \"${name}\";
extern const bool kUsesCuda = ${uses_cuda};
extern const bool kExportsNames = ${exports_names};
}
")
  target_sources(${target} PRIVATE "${source}")
endfunction()

function(_triton_pipeline_link_library target launcher mover)
  target_link_libraries(${target} PRIVATE triton_pipeline_${launcher} triton_pipeline_${mover}_mover)
  # By this a loaded library knows that its file has been rebuilt.
  target_link_options(${target} PRIVATE "LINKER:--build-id=sha1")
  # Anything exported beside Triton's entry points could clash with another backend in the server.
  _triton_pipeline_list_symbols(${target} --version-script
                                "global: TRITONBACKEND_*;" "local: *;" ${ARGN})
  _triton_pipeline_forbid_undefined(${target})
endfunction()

# `mover` is builtin or nvidia. Further arguments are C++ names to export.
function(_triton_pipeline_link_backend target pipeline cuda mover)
  _triton_pipeline_link_core(${target} ${pipeline} ${cuda})
  _triton_pipeline_add_facts(${target} "" ${cuda} ${ARGN})
  # See src/hosts/triton/launchers/symbols.h. Whatever others show, it calls its own functions.
  target_link_options(${target} PRIVATE "LINKER:--wrap=dlopen,-Bsymbolic-functions")
  _triton_pipeline_link_library(${target} in_process ${mover} ${ARGN})
endfunction()

# It has none of the pipeline's code, and a C++ library of its own, so that it loads in a stock
# server whatever compiler built it.
function(_triton_pipeline_link_proxy target worker name cuda mover)
  _triton_pipeline_add_facts(${target} ${name} ${cuda})
  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.$<CONFIG>.stamp.cc")
  add_custom_command(OUTPUT "${stamp}" DEPENDS ${worker} COMMENT "" VERBATIM
    COMMAND "${CMAKE_COMMAND}" "-DWORKER=$<TARGET_FILE:${worker}>" "-DSOURCE=${stamp}"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/worker_stamp.cmake")
  target_sources(${target} PRIVATE "${stamp}")
  _triton_pipeline_link_core(${target} triton_pipeline_headers borrowed)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
  _triton_pipeline_link_library(${target} proxy ${mover})
endfunction()

function(_triton_pipeline_link_worker target pipeline cuda)
  _triton_pipeline_link_core(${target} ${pipeline} ${cuda})
  target_link_libraries(${target} PRIVATE triton_pipeline_worker)
  target_link_options(${target} PRIVATE "LINKER:--build-id=sha1")
endfunction()

function(_triton_pipeline_link_standalone target pipeline cuda name)
  _triton_pipeline_add_facts(${target} ${name} ${cuda})
  _triton_pipeline_link_core(${target} ${pipeline} ${cuda})
  target_link_libraries(${target} PRIVATE triton_pipeline_runner triton_pipeline_standalone)
endfunction()
