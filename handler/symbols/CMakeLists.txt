pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
epitaph_layer(symbols PUBLIC epitaph_target PRIVATE PkgConfig::libdw PkgConfig::lzma)
