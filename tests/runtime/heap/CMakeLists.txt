add_library(heap_counter MODULE counter.cc)
target_link_libraries(heap_counter PRIVATE ${CMAKE_DL_LIBS})
add_test_pipeline(heap borrowed pipelines.cc)
