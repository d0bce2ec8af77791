# The programs of the archive for any image, which deploy/archive packs. They are linked statically,
# libc included, from the objects of the ordinary programs.

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cmake/package/linked.txt)
file(STRINGS cmake/package/linked.txt lines REGEX "^[^#].* ")
list(TRANSFORM lines REPLACE "^[^ ]+ (.*)" "\\1")
string(REPLACE " " ";" libraries "${lines}")
set(abseil ${grpc_STATIC_LIBRARIES})
list(FILTER abseil INCLUDE REGEX "^absl_")
list(APPEND libraries ${abseil})
list(REMOVE_DUPLICATES libraries)
list(TRANSFORM libraries PREPEND -l)

# The layers as files, since their targets would bring the shared libraries along.
get_property(directories DIRECTORY PROPERTY SUBDIRECTORIES)
list(REMOVE_ITEM directories ${PROJECT_SOURCE_DIR}/client)
foreach(directory IN LISTS directories)
  get_property(targets DIRECTORY ${directory} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      list(APPEND layers $<TARGET_FILE:${target}>)
    endif()
  endforeach()
endforeach()

# Debian has Zydis only as a shared library, so its decoder is compiled from Debian's source.
execute_process(
  COMMAND ${PROJECT_SOURCE_DIR}/deploy/dependencies/unpack zydis source zydis
  OUTPUT_VARIABLE zydis OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(sources Decoder.c DecoderData.c Register.c SharedData.c)
list(TRANSFORM sources PREPEND ${zydis}/zydis/src/)
add_library(archive_zydis OBJECT ${sources})
target_include_directories(archive_zydis PRIVATE ${zydis}/zydis/include ${zydis}/zydis/src)
target_compile_options(archive_zydis PRIVATE -w -ffunction-sections -fdata-sections)

# archive_program(DIRECTORY NAME SOURCE...)
function(archive_program directory name)
  add_executable(archive_${name} ${ARGN} handler/archive/no_plugins.cc)
  set_target_properties(archive_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/archive/${directory})
  target_include_directories(archive_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(archive_${name} PRIVATE -Wl,--start-group ${libraries} ${layers} -Wl,--end-group)
  set_property(TARGET archive_${name} PROPERTY LINK_DEPENDS ${layers})
  target_link_options(archive_${name} PRIVATE -static LINKER:--gc-sections,--wrap=dlopen)
  add_dependencies(archive_programs archive_${name})
  install(TARGETS archive_${name} DESTINATION ${directory} COMPONENT archive)
endfunction()

add_custom_target(archive_programs)
archive_program(bin epitaph $<TARGET_OBJECTS:epitaph> $<TARGET_OBJECTS:archive_zydis>)
archive_program(bin epitaph-upload $<TARGET_OBJECTS:epitaph-upload> handler/cli/fmt_main.cc
                handler/archive/upload_setup.cc)
archive_program(libexec signal-witness handler/archive/witness_main.cc handler/cli/fmt_main.cc)
archive_program(libexec test-crash handler/archive/test_crash_main.cc)
target_link_libraries(archive_test-crash PRIVATE epitaph::client_static)
install(FILES handler/gdb/pns.py DESTINATION share/epitaph COMPONENT archive)
