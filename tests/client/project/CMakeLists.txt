# A user's own project around a backend. RUNTIME names the runtime's folder.
cmake_minimum_required(VERSION 3.22)
project(reco LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

add_subdirectory("${RUNTIME}" runtime)
add_library(pipeline OBJECT pipelines.cc)
target_link_libraries(pipeline PUBLIC triton_pipeline::headers)
triton_pipeline_add_backend(tagger PIPELINE pipeline)

# With no gRPC, and in a plugin.
add_library(plugin SHARED plugin.cc manual.cc)
target_link_libraries(plugin PRIVATE tagger::local)

if(TRITON_PIPELINE_CLIENT)
  add_executable(scenarios scenarios.cc)
  add_executable(call call.cc)
  foreach(program IN ITEMS scenarios call)
    target_link_libraries(${program} PRIVATE tagger::client tagger::local)
  endforeach()
endif()

# tests/runtime holds the rest of the runtime to these flags, so here it can come from the cache.
foreach(target IN ITEMS pipeline plugin scenarios call triton_pipeline_client
                        triton_pipeline_local_client triton_pipeline_grpc triton_pipeline_header_writer)
  if(TARGET ${target})
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Werror)
  endif()
endforeach()
