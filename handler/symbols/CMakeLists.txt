pkg_check_modules(compression REQUIRED IMPORTED_TARGET liblzma libzstd zlib)
find_library(EPITAPH_ARCHIVE_iberty libiberty.a REQUIRED)
epitaph_layer(symbols PUBLIC epitaph_target epitaph_symbolize
              PRIVATE PkgConfig::libdw PkgConfig::compression ${EPITAPH_ARCHIVE_iberty})
