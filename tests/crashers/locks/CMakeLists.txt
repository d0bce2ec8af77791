add_executable(locks_mutexes mutexes.c)
add_library(locks_jni SHARED locks_jni.c)
target_link_libraries(locks_jni PRIVATE epitaph_jni)
epitaph_jar(locks_jar OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/locks.jar
            SOURCES Contended.java Gate.java Stuck.java)
