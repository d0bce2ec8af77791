epitaph_layer(spool PUBLIC epitaph_base PRIVATE epitaph_report PkgConfig::zstd)
