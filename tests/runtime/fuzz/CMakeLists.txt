# The same properties, under libFuzzer's main (Clang only) or under one that replays files.
add_library(parser_properties OBJECT properties.cc "${RUNTIME}/src/tensor/npy_reader.cc")
target_include_directories(parser_properties PRIVATE "${RUNTIME}/src")
target_link_libraries(parser_properties PRIVATE triton_pipeline::headers)
target_compile_options(parser_properties PRIVATE -O1 -UNDEBUG)

add_executable(replay_parsers replay.cc)
_triton_pipeline_link_core(replay_parsers parser_properties borrowed)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzz_parsers fuzzer.cc)
  _triton_pipeline_link_core(fuzz_parsers parser_properties borrowed)
  target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
endif()
