epitaph_layer(symbols PUBLIC epitaph_target PRIVATE PkgConfig::libdw)
