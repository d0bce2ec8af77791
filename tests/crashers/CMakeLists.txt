# Programs and JNI libraries for the tests to crash, in build/tests/crashers.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/crashers)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/crashers)
add_compile_options(-g)
epitaph_add_directories(.)
