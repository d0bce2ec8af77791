add_library(java_stacks SHARED java_stacks.c)
target_link_libraries(java_stacks PRIVATE epitaph_jni)

file(GLOB sources CONFIGURE_DEPENDS stacks/*.java)
epitaph_jar(java_stacks_jar OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/java_stacks.jar SOURCES ${sources})
