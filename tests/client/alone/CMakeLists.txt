# A program with the client alone, from the project that `dev client` wrote in CLIENT. Like a
# framework that links NVIDIA's client, it has a definition of the package `inference`.
cmake_minimum_required(VERSION 3.22)
project(framework LANGUAGES CXX)
add_subdirectory("${CLIENT}" tagger)

find_package(gRPC CONFIG REQUIRED)
add_custom_command(OUTPUT other.pb.cc other.pb.h DEPENDS other.proto VERBATIM
  COMMAND protobuf::protoc --cpp_out=. "-I${PROJECT_SOURCE_DIR}" other.proto)
add_library(other STATIC other.pb.cc other.cc)
target_include_directories(other PRIVATE "${PROJECT_BINARY_DIR}")
target_compile_definitions(other PRIVATE NDEBUG)
target_link_libraries(other PRIVATE protobuf::libprotobuf)

add_executable(many_events many_events.cc)
target_link_libraries(many_events PRIVATE tagger::client other)
