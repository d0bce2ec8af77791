pkg_check_modules(libunwind REQUIRED IMPORTED_TARGET libunwind-generic)
pkg_check_modules(capstone REQUIRED IMPORTED_TARGET capstone)
epitaph_layer(unwind PUBLIC epitaph_target
              PRIVATE epitaph_arch epitaph_symbols PkgConfig::libunwind PkgConfig::libdw PkgConfig::capstone)
