# Classes are built by JDK 17's javac for Java 8, so that one build runs on every JDK.
file(GLOB debian_jdk /usr/lib/jvm/java-17-openjdk-*)
find_program(EPITAPH_JAVAC javac HINTS ${debian_jdk} PATH_SUFFIXES bin)
if(EPITAPH_JAVAC)
  file(REAL_PATH ${EPITAPH_JAVAC} javac)
  cmake_path(GET javac PARENT_PATH jdk_bin)
  cmake_path(GET jdk_bin PARENT_PATH EPITAPH_JDK)
  add_library(epitaph_jni INTERFACE)
  target_include_directories(epitaph_jni SYSTEM INTERFACE
                             ${EPITAPH_JDK}/include ${EPITAPH_JDK}/include/linux)
endif()

# epitaph_jar(NAME OUTPUT file SOURCES file... [CLASSPATH jar...] [DEPENDS target...])
function(epitaph_jar name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "OUTPUT" "SOURCES;CLASSPATH;DEPENDS")
  set(classes ${CMAKE_CURRENT_BINARY_DIR}/${name}.classes)
  string(JOIN : classpath ${classes} ${arg_CLASSPATH})
  cmake_path(GET arg_OUTPUT PARENT_PATH directory)
  add_custom_command(
    OUTPUT ${arg_OUTPUT}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${classes}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${classes} ${directory}
    COMMAND ${EPITAPH_JAVAC} -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC --release 8 -g
            -encoding UTF-8 -Xlint:all,-options,-try,-path -Werror -cp ${classpath} -d ${classes}
            ${arg_SOURCES}
    COMMAND ${EPITAPH_JDK}/bin/jar cf ${arg_OUTPUT} -C ${classes} .
    DEPENDS ${arg_SOURCES} ${arg_CLASSPATH} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_target(${name} ALL DEPENDS ${arg_OUTPUT})
endfunction()
