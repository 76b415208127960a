# The targets with which a program of the user's own calls a model: <name>::client over gRPC, and
# <name>::local in its own process. Nothing here is compiled until something links one of them.

# These are archives. A program that also has a pipeline has all of `base` already, and so the linker
# takes nothing from it.
function(_triton_pipeline_need_client)
  if(TARGET triton_pipeline_client)
    return()
  endif()
  _triton_pipeline_library(base -O1 core/*.cc tensor/tensor.cc tensor/strings.cc calls/*.cc
                           EXCEPT commons ARCHIVE)
  _triton_pipeline_library(client -O1 client/*.cc ARCHIVE)
  _triton_pipeline_library(local_client -O1 client/local/*.cc ARCHIVE)
  _triton_pipeline_library(header_writer -O0 client/header/*.cc)
  target_link_libraries(triton_pipeline_client PUBLIC triton_pipeline_base triton_pipeline_headers)
  target_link_libraries(triton_pipeline_local_client PUBLIC triton_pipeline_client)
  add_executable(write_client_header EXCLUDE_FROM_ALL)
  target_link_libraries(write_client_header PRIVATE triton_pipeline_header_writer triton_pipeline_base)
  _triton_pipeline_use_newest_libstdcxx(write_client_header)
endfunction()

function(_triton_pipeline_need_grpc)
  if(TARGET triton_pipeline_grpc)
    return()
  endif()
  find_package(gRPC CONFIG QUIET)
  if(NOT gRPC_FOUND OR NOT TARGET protobuf::protoc)
    message(FATAL_ERROR "tp::Client needs gRPC and protoc. Install libgrpc++-dev, libprotobuf-dev and "
                        "protobuf-compiler-grpc, or name conda's libgrpc in CMAKE_PREFIX_PATH.")
  endif()
  _triton_pipeline_need_client()
  _triton_pipeline_library(grpc -O1 client/grpc/*.cc ARCHIVE)
  get_property(root GLOBAL PROPERTY TRITON_PIPELINE_ROOT)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/triton_pipeline_protocol")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${folder}/protocol.pb.cc" "${folder}/protocol.pb.h" VERBATIM
    COMMAND protobuf::protoc "--cpp_out=${folder}" protocol.proto
    WORKING_DIRECTORY "${root}/src/client/grpc" DEPENDS "${root}/src/client/grpc/protocol.proto")
  target_sources(triton_pipeline_grpc PRIVATE "${folder}/protocol.pb.cc")
  set_source_files_properties("${folder}/protocol.pb.cc" PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -w)
  target_include_directories(triton_pipeline_grpc SYSTEM PRIVATE "${folder}")
  # Packaged builds of gRPC and protobuf lack what their headers call without NDEBUG.
  target_compile_definitions(triton_pipeline_grpc PRIVATE NDEBUG)
  target_link_libraries(triton_pipeline_grpc
    PUBLIC triton_pipeline_client PRIVATE gRPC::grpc++ protobuf::libprotobuf)
  _triton_pipeline_use_newest_libstdcxx(triton_pipeline_grpc)
endfunction()

# Makes <name>_header, which gives <name/client.h> for the models that `description` lists.
function(_triton_pipeline_add_header name description)
  _triton_pipeline_need_client()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/client/include")
  file(MAKE_DIRECTORY "${folder}/${name}")
  add_custom_command(OUTPUT "${folder}/${name}/client.h" VERBATIM
    COMMAND write_client_header ${name} "${description}" "${folder}/${name}/client.h"
    DEPENDS write_client_header "${description}")
  add_library(${name}_header INTERFACE EXCLUDE_FROM_ALL "${folder}/${name}/client.h")
  target_include_directories(${name}_header INTERFACE "${folder}")
endfunction()

# Makes <name>::client, for the models in a file that `dev client` wrote.
function(triton_pipeline_add_client name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MODELS "")
  if(NOT TARGET ${name}_header)
    cmake_path(ABSOLUTE_PATH arg_MODELS)
    _triton_pipeline_add_header(${name} "${arg_MODELS}")
  endif()
  _triton_pipeline_need_grpc()
  add_library(${name}_client INTERFACE)
  add_library(${name}::client ALIAS ${name}_client)
  target_link_libraries(${name}_client INTERFACE ${name}_header triton_pipeline_grpc)
endfunction()

# Both targets for a backend, whose `program` is its run_pipeline.
function(_triton_pipeline_add_callers name pipeline cuda program models)
  set(description "${CMAKE_CURRENT_BINARY_DIR}/client/${name}.json")
  string(REGEX REPLACE "([][*?])" "[\\1]" pattern "${models}")
  file(GLOB configs CONFIGURE_DEPENDS "${pattern}/*/config.pbtxt")
  add_custom_command(OUTPUT "${description}" VERBATIM
    COMMAND ${program} --describe-models "${models}" > "${description}"
    DEPENDS ${program} ${configs})
  _triton_pipeline_add_header(${name} "${description}")
  if(TRITON_PIPELINE_CLIENT)
    triton_pipeline_add_client(${name})
  endif()

  # These names make the link of two backends' pipelines into one program fail, as it must.
  set(facts "${CMAKE_CURRENT_BINARY_DIR}/client/${name}.facts.cc")
  file(CONFIGURE OUTPUT "${facts}" @ONLY CONTENT [[namespace triton_pipeline::detail {
extern const char* const kLocalBackend = "@name@";
extern const char* const kLocalRepository = R"path(@models@)path";
}
]])
  add_library(${name}_local_facts OBJECT EXCLUDE_FROM_ALL "${facts}")
  set_target_properties(${name}_local_facts PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${name}_local_facts PRIVATE triton_pipeline_headers)

  add_library(${name}_local INTERFACE)
  add_library(${name}::local ALIAS ${name}_local)
  target_link_libraries(${name}_local INTERFACE ${name}_header triton_pipeline_local_client)
  foreach(part IN ITEMS ${pipeline} ${name}_local_facts triton_pipeline_runner triton_pipeline_engine
                        triton_pipeline_${cuda}_cuda)
    target_link_libraries(${name}_local INTERFACE ${part} $<TARGET_OBJECTS:${part}>)
  endforeach()
  cmake_language(EVAL CODE
    "cmake_language(DEFER CALL _triton_pipeline_finish_link ${name}_local ${pipeline})")
endfunction()
