# The same properties, under libFuzzer's main (Clang only) or under one that replays files.
add_library(parser_properties OBJECT properties.cc protocol.cc)
target_include_directories(parser_properties PRIVATE "${RUNTIME}/src")
target_link_libraries(parser_properties PRIVATE triton_pipeline::headers)
target_compile_options(parser_properties PRIVATE -O1 -UNDEBUG)

# The proxy, without what needs a server.
_triton_pipeline_library(supervisor -O1 hosts/process/*.cc hosts/process/proxy/*.cc)

function(add_parser_program name source)
  add_executable(${name} ${source})
  _triton_pipeline_link_core(${name} parser_properties borrowed)
  target_link_libraries(${name} PRIVATE triton_pipeline_runner triton_pipeline_supervisor)
endfunction()

add_parser_program(replay_parsers replay.cc)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_parser_program(fuzz_parsers fuzzer.cc)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
