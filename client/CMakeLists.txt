# The client: epitaph::client (libepitaph.so), epitaph::client_static and epitaph.jar. It links libc
# and nothing else, and builds without a JDK.
enable_language(ASM)

# safe/ is apart so that a test can check what it imports.
file(GLOB safe_sources CONFIGURE_DEPENDS safe/*.cc)
file(GLOB setup_sources CONFIGURE_DEPENDS setup/*.cc jvm/natives.cc)
list(FILTER setup_sources EXCLUDE REGEX static_threads)
add_library(epitaph_client_safe OBJECT ${safe_sources})
add_library(epitaph_client_setup OBJECT ${setup_sources} cpu/stubs.S)
set(objects $<TARGET_OBJECTS:epitaph_client_safe> $<TARGET_OBJECTS:epitaph_client_setup>)
add_library(epitaph_client SHARED ${objects} api.cc jvm/agent.cc)
add_library(epitaph_client_static STATIC ${objects} api.cc setup/static_threads.cc)
target_compile_definitions(epitaph_client PRIVATE EPITAPH_SHARED)
add_library(epitaph::client ALIAS epitaph_client)
add_library(epitaph::client_static ALIAS epitaph_client_static)

foreach(target epitaph_client_safe epitaph_client_setup epitaph_client epitaph_client_static)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}
                             PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Whatever the enclosing project asks for. A fortified longjmp refuses to change stacks.
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    -Os -nostdinc++ -fno-exceptions -fno-rtti -fno-threadsafe-statics -fvisibility=hidden
    -fasynchronous-unwind-tables -fno-stack-protector -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE
    -ffunction-sections>)
endforeach()
# Applications call these on their hot paths.
set_source_files_properties(safe/state.cc PROPERTIES COMPILE_OPTIONS -O2)

foreach(target epitaph_client epitaph_client_static)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME epitaph
                                             ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  # Before 2.34, glibc keeps these apart.
  target_link_libraries(${target} PRIVATE pthread dl)
endforeach()
set_target_properties(epitaph_client PROPERTIES EXPORT_NAME client)
set_target_properties(epitaph_client_static PROPERTIES EXPORT_NAME client_static)
# Bound now, so that a crash never enters the loader; never unloaded, since modules point into it.
target_link_options(epitaph_client PRIVATE -nodefaultlibs
  LINKER:-z,now,-z,relro,-z,nodelete,-z,noseparate-code,--as-needed,--gc-sections,--build-id
  LINKER:-Bsymbolic-functions)
target_link_libraries(epitaph_client PRIVATE c gcc)
target_link_options(epitaph_client_static INTERFACE LINKER:--wrap=pthread_create)

if(EPITAPH_JAVAC)
  epitaph_jar(epitaph_client_jar OUTPUT ${PROJECT_BINARY_DIR}/lib/epitaph.jar
              SOURCES java/epitaph/Epitaph.java java/epitaph/Native.java)
endif()
