pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
epitaph_layer(postgres PUBLIC epitaph_store PRIVATE PkgConfig::libpq epitaph_text)
