epitaph_layer(spool PUBLIC epitaph_base PRIVATE epitaph_fields epitaph_ingest_messages epitaph_report epitaph_signature
              PkgConfig::zstd)
