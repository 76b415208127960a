add_library(newer_core MODULE newer_core.cc)
target_include_directories(newer_core PRIVATE "${RUNTIME}/src")
target_link_libraries(newer_core PRIVATE ${CMAKE_DL_LIBS})
