pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
epitaph_layer(postgres PUBLIC epitaph_store PRIVATE PkgConfig::libpq PkgConfig::re2 epitaph_text)
