# backend_workloads is an ordinary backend. backend_interposed holds the same pipelines and runtime,
# with interposer.cc between them and Triton.
add_test_pipeline(workloads borrowed workloads.cc)

# One wrapper for each function in api.h, so that none can be forgotten.
set(api "${RUNTIME}/src/hosts/triton/api.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${api}")
file(READ "${api}" text)
string(REGEX MATCHALL "TRITON(SERVER|BACKEND)_[A-Za-z0-9]+\\([^)]*\\)" declarations "${text}")
foreach(declaration IN LISTS declarations)
  string(REGEX MATCH "^[^(]+" name "${declaration}")
  string(REGEX MATCHALL "," commas "${declaration}")
  list(LENGTH commas last)
  set(parameters)
  set(arguments)
  foreach(i RANGE ${last})
    list(APPEND parameters "ArgumentOf<decltype(${name}), ${i}> a${i}")
    string(APPEND arguments ", a${i}")
  endforeach()
  list(JOIN parameters ", " parameters)
  string(APPEND wrappers "extern \"C\" auto __wrap_${name}(${parameters})\n"
    "{ return intercept(\"${name}\", ${name}${arguments}); }\n")
  string(APPEND redirections "--wrap=${name}\n")
endforeach()
file(CONFIGURE OUTPUT wrappers.cc CONTENT "#include \"interposer.cc\"\n${wrappers}")
file(CONFIGURE OUTPUT redirections CONTENT "${redirections}")

# With a libstdc++ of its own, its strings and threads reach allocations.cc too, and the server's
# do not.
add_library(interposed_runtime SHARED allocations.cc)
_triton_pipeline_link_backend(interposed_runtime pipeline_workloads borrowed builtin)
target_link_options(interposed_runtime PRIVATE
  -static-libstdc++ "LINKER:--wrap=pthread_create"
  "LINKER:@${CMAKE_CURRENT_BINARY_DIR}/redirections"
  "LINKER:--unresolved-symbols=ignore-all")  # the wrappers come with the interposer, at load
set_property(TARGET interposed_runtime APPEND PROPERTY LINK_DEPENDS "${api}")

add_library(backend_interposed MODULE "${CMAKE_CURRENT_BINARY_DIR}/wrappers.cc")
target_include_directories(backend_interposed PRIVATE "${RUNTIME}/src" .)
file(STRINGS infallible.txt infallible REGEX "^TRITON")
list(JOIN infallible " " infallible)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS infallible.txt)
target_compile_definitions(backend_interposed PRIVATE "INFALLIBLE=\" ${infallible} \"")
target_compile_options(backend_interposed PRIVATE -O0)
target_link_options(backend_interposed PRIVATE "LINKER:--no-as-needed")
target_link_libraries(backend_interposed PRIVATE interposed_runtime ${CMAKE_DL_LIBS})
