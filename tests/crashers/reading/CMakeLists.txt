add_executable(reading_faults faults.cc)
target_compile_options(reading_faults PRIVATE -fstack-protector-all)
target_link_libraries(reading_faults PRIVATE epitaph::client Threads::Threads)

add_library(reading_secrets MODULE secrets.c)
target_link_libraries(reading_secrets PRIVATE epitaph_jni)
epitaph_jar(reading_jar OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/reading.jar
            SOURCES Branches.java Secrets.java)
