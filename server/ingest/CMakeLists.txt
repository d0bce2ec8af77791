epitaph_layer(ingest PUBLIC epitaph_api epitaph_grouping epitaph_store
                     PRIVATE epitaph_cause epitaph_channel epitaph_render
                             epitaph_spool epitaph_symbols epitaph_text)
