# The client: epitaph::client (libepitaph.so), epitaph::client_static and epitaph.jar. It links libc
# and nothing else, and builds without a JDK.
enable_language(ASM)
include(CheckCompilerFlag)
check_compiler_flag(CXX -mtls-dialect=gnu2 EPITAPH_HAS_GNU2_TLS)

file(GLOB sources CONFIGURE_DEPENDS api.cc cpu/*.S jvm/natives.cc safe/*.cc setup/*.cc)
list(FILTER sources EXCLUDE REGEX "static_threads|reserved")
# Last, so that the small variables share the pages that every process touches.
add_library(epitaph_client SHARED ${sources} jvm/agent.cc safe/reserved.cc)
add_library(epitaph_client_static STATIC ${sources} setup/static_threads.cc safe/reserved.cc)
add_library(epitaph::client ALIAS epitaph_client)
add_library(epitaph::client_static ALIAS epitaph_client_static)

# What runs only as a program starts or ends is made small.
set_source_files_properties(
  safe/exits.cc safe/link.cc safe/service.cc safe/settings.cc safe/sockets.cc safe/spawn.cc
  setup/java_exits.cc setup/throwables.cc PROPERTIES COMPILE_OPTIONS -Os)

foreach(name client client_static)
  set_target_properties(epitaph_${name} PROPERTIES
    OUTPUT_NAME epitaph EXPORT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
  target_include_directories(epitaph_${name} PRIVATE ${PROJECT_SOURCE_DIR}
                             PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  # Whatever the enclosing project asks for. musl lacks the fortified functions.
  target_compile_options(epitaph_${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:
    -O2 -nostdinc++ -fno-exceptions -fno-rtti -fvisibility=hidden -fno-plt
    -fasynchronous-unwind-tables -fstack-protector-strong -fno-sanitize=all -fno-lto
    -U_FORTIFY_SOURCE -ffunction-sections>)
  # Before 2.34, glibc keeps these apart.
  target_link_libraries(epitaph_${name} PRIVATE pthread dl)
endforeach()
# Unless ours is asked for, a static libstdc++ gets libgcc's wrapper, which calls a null pointer.
target_link_options(epitaph_client_static INTERFACE
                    LINKER:--wrap=pthread_create,--undefined=__wrap_pthread_create)

target_compile_definitions(epitaph_client PRIVATE EPITAPH_SHARED)
if(EPITAPH_HAS_GNU2_TLS)
  target_compile_options(epitaph_client PRIVATE -mtls-dialect=gnu2)
endif()
if(EPITAPH_HAS_GNU2_TLS OR CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_definitions(epitaph_client PRIVATE EPITAPH_TLS_DESCRIPTORS)
endif()
target_link_libraries(epitaph_client PRIVATE c gcc)
# Bound now, so that a crash never enters the loader. Never unloaded, since modules point into it.
# Initialized first, so that it sees a fault in another library's initializer.
target_link_options(epitaph_client PRIVATE -nostdlib
  LINKER:-z,now,-z,relro,-z,nodelete,-z,initfirst,-z,noseparate-code,--as-needed,--gc-sections
  LINKER:--build-id,-z,defs,-Bsymbolic-functions,--hash-style=gnu)

if(EPITAPH_JAVAC)
  epitaph_jar(epitaph_client_jar OUTPUT ${PROJECT_BINARY_DIR}/lib/epitaph.jar
              SOURCES java/epitaph/Epitaph.java java/epitaph/Native.java)
endif()
