epitaph_layer(admin PUBLIC epitaph_ingest epitaph_query
                    PRIVATE epitaph_render epitaph_report epitaph_spool epitaph_text PkgConfig::re2)
