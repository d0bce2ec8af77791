# Victims for the handler's tests.
add_executable(handler_victim victim.c)
target_link_libraries(handler_victim PRIVATE pthread dl)
add_executable(handler_victim_static victim.c)
target_compile_definitions(handler_victim_static PRIVATE STATIC)
target_link_libraries(handler_victim_static PRIVATE -static)
add_library(handler_jni MODULE extracted.c)
target_link_libraries(handler_jni PRIVATE epitaph_jni)
epitaph_jar(handler_java OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/handler.jar SOURCES Extracts.java)

add_custom_target(handler_crashers DEPENDS handler_victim handler_victim_static handler_jni handler_java)
