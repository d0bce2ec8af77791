# What the client's calls cost. `tests/bench/run client` prints them as ratios.
find_package(benchmark REQUIRED)
set(output ${PROJECT_BINARY_DIR}/tests/bench)
add_executable(client_calls calls.cc)
add_executable(client_nothing nothing.c)
add_executable(client_spawns spawns.c)
add_library(client_empty MODULE empty.c)
set_target_properties(client_calls client_nothing client_spawns client_empty PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${output} LIBRARY_OUTPUT_DIRECTORY ${output})
target_link_libraries(client_calls PRIVATE epitaph::client benchmark::benchmark)
epitaph_jar(client_java_calls OUTPUT ${output}/client_calls.jar SOURCES Calls.java Starts.java
            CLASSPATH ${PROJECT_BINARY_DIR}/lib/epitaph.jar DEPENDS epitaph_client_jar)
