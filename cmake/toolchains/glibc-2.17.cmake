# Builds the client against conda-forge's glibc 2.17, so that it loads in any image of today.
# EPITAPH_CPU is x86_64 or aarch64, and by default this machine's.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES EPITAPH_CPU)
set(EPITAPH_CPU ${CMAKE_HOST_SYSTEM_PROCESSOR} CACHE STRING "The CPU to build the client for")
string(REPLACE x86_64 64 platform linux-${EPITAPH_CPU})
execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/../../deploy/dependencies/conda sysroot_${platform}=2.17
  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_SYSROOT ${prefix}/${EPITAPH_CPU}-conda-linux-gnu/sysroot)
# Debian's GCC would find its own libc first, whatever the sysroot.
set(CMAKE_SHARED_LINKER_FLAGS_INIT
    "-B${CMAKE_SYSROOT}/usr/lib64 -L${CMAKE_SYSROOT}/usr/lib64 -L${CMAKE_SYSROOT}/lib64")
set(CMAKE_CXX_FLAGS_INIT "")
if(NOT EPITAPH_CPU STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${EPITAPH_CPU})
  set(CMAKE_C_COMPILER ${EPITAPH_CPU}-linux-gnu-gcc)
  set(CMAKE_CXX_COMPILER ${EPITAPH_CPU}-linux-gnu-g++)
  # A cross compiler has its own headers of libc too.
  set(CMAKE_CXX_FLAGS_INIT "-isystem ${CMAKE_SYSROOT}/usr/include")
endif()
if(EPITAPH_CPU STREQUAL aarch64)
  # For musl, which lacks the __getauxval that GCC's atomics call.
  string(APPEND CMAKE_CXX_FLAGS_INIT " -mno-outline-atomics")
  # The stack's guard is in glibc's loader. Linking that would name it as a library that is needed,
  # and musl has none of its name. Both have the symbol.
  file(WRITE ${CMAKE_BINARY_DIR}/without-loader/libc.so "GROUP(libc.so.6 libc_nonshared.a)\n")
  string(PREPEND CMAKE_SHARED_LINKER_FLAGS_INIT "-L${CMAKE_BINARY_DIR}/without-loader "
                 "-Wl,--ignore-unresolved-symbol=__stack_chk_guard ")
endif()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
# The compiler's libstdc++ needs a newer glibc, and the client does without it.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
