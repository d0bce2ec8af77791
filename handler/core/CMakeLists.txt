epitaph_layer(core PUBLIC epitaph_arch epitaph_target PRIVATE epitaph_symbols PkgConfig::zstd)
