add_executable(frees_native frees.c)
target_link_libraries(frees_native PRIVATE pthread dl)
target_compile_options(frees_native PRIVATE -fno-builtin -fno-optimize-sibling-calls -Wno-use-after-free)
add_library(frees_part SHARED part.c)
add_library(frees_plugin MODULE plugin.c)
target_link_libraries(frees_plugin PRIVATE frees_part)

file(GLOB lucene /usr/share/java/lucene-core-8*.jar)
epitaph_jar(frees_jar OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/frees.jar
            SOURCES Frees.java Races.java Busy.java
            CLASSPATH ${lucene} /usr/share/java/zstd-jni.jar /usr/share/java/netty-buffer.jar
                      /usr/share/java/netty-common.jar /usr/share/java/netty-transport.jar)
