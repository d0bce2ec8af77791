epitaph_layer(unwind PUBLIC epitaph_target
              PRIVATE epitaph_fields epitaph_arch epitaph_symbols PkgConfig::libdw)
# Zydis is loaded at run time, by the name of the version whose headers these are.
find_path(EPITAPH_ZYDIS_HEADERS Zydis/Zydis.h REQUIRED)
file(STRINGS ${EPITAPH_ZYDIS_HEADERS}/Zydis/Zydis.h version REGEX "define ZYDIS_VERSION ")
string(REGEX REPLACE ".*0x0004000(.).*" "libZydis.so.4.\\1" soname "${version}")
set_source_files_properties(hotspot/x86_decoder.cc PROPERTIES
                            COMPILE_DEFINITIONS EPITAPH_ZYDIS_SONAME="${soname}")
# On other CPUs libunwind 1.6 loses frames, so libdw reads their call-frame information.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  pkg_check_modules(libunwind REQUIRED IMPORTED_TARGET libunwind-generic)
  target_link_libraries(epitaph_unwind PRIVATE PkgConfig::libunwind)
endif()
target_link_libraries(epitaph_unwind PRIVATE epitaph_report epitaph_text)
