add_test_pipeline(planted borrowed planted.cc)

# It runs before the sanitizer is ready, so it must not be instrumented.
add_library(start_first MODULE start_first.cc)
target_compile_options(start_first PRIVATE -fno-sanitize=all -fno-builtin)
target_link_options(start_first PRIVATE -fno-sanitize=all "LINKER:-z,initfirst")
