# Programs that fill their memory in a known way.
epitaph_jar(memory_java OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/leaks.jar SOURCES Leaks.java)
add_executable(memory_leaks leaks.c)
target_link_libraries(memory_leaks PRIVATE pthread)
