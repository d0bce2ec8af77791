# The client: epitaph::client (libepitaph.so), epitaph::client_static and epitaph.jar. It links libc
# and nothing else, and builds without a JDK.
enable_language(ASM)

file(GLOB sources CONFIGURE_DEPENDS api.cc cpu/*.S jvm/natives.cc safe/*.cc setup/*.cc)
list(FILTER sources EXCLUDE REGEX static_threads)
add_library(epitaph_client SHARED ${sources} jvm/agent.cc)
add_library(epitaph_client_static STATIC ${sources} setup/static_threads.cc)
add_library(epitaph::client ALIAS epitaph_client)
add_library(epitaph::client_static ALIAS epitaph_client_static)

foreach(name client client_static)
  set_target_properties(epitaph_${name} PROPERTIES
    OUTPUT_NAME epitaph EXPORT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(epitaph_${name} PRIVATE ${PROJECT_SOURCE_DIR}
                             PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Whatever the enclosing project asks for. A fortified longjmp refuses to change stacks.
  target_compile_options(epitaph_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    -Os -nostdinc++ -fno-exceptions -fno-rtti -fvisibility=hidden -fno-plt
    -fasynchronous-unwind-tables -fno-stack-protector -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE
    -ffunction-sections -fno-ident>)
  # Before 2.34, glibc keeps these apart.
  target_link_libraries(epitaph_${name} PRIVATE pthread dl)
endforeach()
target_link_options(epitaph_client_static INTERFACE LINKER:--wrap=pthread_create)

target_compile_definitions(epitaph_client PRIVATE EPITAPH_SHARED)
target_link_libraries(epitaph_client PRIVATE c gcc)
# Bound now, so that a crash never enters the loader. Never unloaded, since modules point into it.
# RELRO would cost a page, and guard a few pointers beside the many that the hooks keep writable.
target_link_options(epitaph_client PRIVATE -nostdlib
  LINKER:-z,now,-z,nodelete,-z,norelro,-z,noseparate-code,--as-needed,--gc-sections,--build-id
  LINKER:-z,defs,-Bsymbolic-functions,--hash-style=gnu)

# Unwind tables would be a fifth of the shared library. It has them where applications spend time,
# and where their signal handlers are called from; the rest has frame pointers.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  set(with_frame_pointers ${sources} jvm/agent.cc)
  list(FILTER with_frame_pointers EXCLUDE REGEX "/(state\\.cc|signals\\.cc|stubs\\.S)$")
  set(small -Oz -flto -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer)
  set_source_files_properties(${with_frame_pointers} PROPERTIES COMPILE_OPTIONS
    "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>:${small}>")
  # The linker would pad the file, by up to a page, to start the data on a page of its own.
  target_link_options(epitaph_client PRIVATE ${small} -flto-partition=one
                      LINKER:-z,common-page-size=64)
endif()

# -Os would copy with an instruction that is slow to start.
set_source_files_properties(safe/state.cc PROPERTIES COMPILE_OPTIONS -fno-builtin)

if(EPITAPH_JAVAC)
  epitaph_jar(epitaph_client_jar OUTPUT ${PROJECT_BINARY_DIR}/lib/epitaph.jar
              SOURCES java/epitaph/Epitaph.java java/epitaph/Native.java)
endif()
