epitaph_jar(heap_jar OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/heap.jar SOURCES Filled.java)
