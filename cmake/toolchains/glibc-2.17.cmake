# Builds the client against conda-forge's glibc 2.17, so that it loads in any image of today.
execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/../../deploy/dependencies/conda sysroot_linux-64=2.17
  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(CMAKE_SYSROOT ${prefix}/x86_64-conda-linux-gnu/sysroot)
# Debian's GCC would find its own libc first, whatever the sysroot.
set(CMAKE_SHARED_LINKER_FLAGS_INIT
    "-B${CMAKE_SYSROOT}/usr/lib64 -L${CMAKE_SYSROOT}/usr/lib64 -L${CMAKE_SYSROOT}/lib64")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
# The compiler's libstdc++ needs a newer glibc, and the client does without it.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
