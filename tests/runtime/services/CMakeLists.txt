add_library(slow_folder MODULE slow_folder.cc)
target_compile_options(slow_folder PRIVATE -fno-sanitize=all)
target_link_options(slow_folder PRIVATE -fno-sanitize=all)
target_link_libraries(slow_folder PRIVATE ${CMAKE_DL_LIBS})
