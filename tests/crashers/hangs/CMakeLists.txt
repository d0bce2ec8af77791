# Programs that hang, shut down badly or exit.
epitaph_jar(hangs_java OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/hangs.jar
            SOURCES Exits.java Hangs.java)
add_executable(hangs_native ends.c)
target_link_libraries(hangs_native PRIVATE pthread)
