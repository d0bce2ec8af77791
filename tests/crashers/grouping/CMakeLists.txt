# Distinct bugs, in builds that differ as releases of one program do.
add_compile_options(-UNDEBUG -fno-builtin -fno-optimize-sibling-calls -Wno-infinite-recursion)
add_link_options(LINKER:--build-id)
foreach(level 0 2)
  add_executable(grouping_bugs_o${level} bugs.cc)
  target_compile_options(grouping_bugs_o${level} PRIVATE -O${level})
  target_link_libraries(grouping_bugs_o${level} PRIVATE pthread)
endforeach()

add_library(grouping_jni MODULE jni_bugs.c)
target_link_libraries(grouping_jni PRIVATE epitaph_jni)
epitaph_jar(grouping_jar OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/grouping.jar SOURCES Bugs.java
            CLASSPATH /usr/share/java/jna.jar)
add_custom_target(grouping_crashers DEPENDS grouping_bugs_o0 grouping_bugs_o2 grouping_jni grouping_jar)
