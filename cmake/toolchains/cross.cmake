# Cross-builds with Debian's compiler for CMAKE_SYSTEM_PROCESSOR, against the CMAKE_SYSROOT that
# deploy/dependencies/libraries makes.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES CMAKE_SYSTEM_PROCESSOR)
string(REPLACE ppc powerpc triple ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(CMAKE_C_COMPILER ${triple}-gcc)
set(CMAKE_CXX_COMPILER ${triple}-g++)
set(CMAKE_LIBRARY_ARCHITECTURE ${triple})
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${CMAKE_SYSTEM_PROCESSOR} -L ${CMAKE_SYSROOT})
# The compiler would find its own copy of libc first, which gets no security updates.
set(libraries ${CMAKE_SYSROOT}/usr/lib/${triple})
set(CMAKE_EXE_LINKER_FLAGS_INIT
    "-B${libraries} -L${libraries} -L${CMAKE_SYSROOT}/usr/lib/gcc/${triple}/12")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${libraries}/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
