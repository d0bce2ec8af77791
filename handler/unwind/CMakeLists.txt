pkg_check_modules(capstone REQUIRED IMPORTED_TARGET capstone)
epitaph_layer(unwind PUBLIC epitaph_target
              PRIVATE epitaph_arch epitaph_symbols PkgConfig::libdw PkgConfig::capstone)
# On other CPUs libunwind 1.6 loses frames, so libdw reads their call-frame information.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  pkg_check_modules(libunwind REQUIRED IMPORTED_TARGET libunwind-generic)
  target_link_libraries(epitaph_unwind PRIVATE PkgConfig::libunwind)
endif()
target_link_libraries(epitaph_unwind PRIVATE epitaph_report epitaph_text)
