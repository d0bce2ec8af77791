epitaph_layer(capture PUBLIC epitaph_arch epitaph_target epitaph_report epitaph_symbolize
              PRIVATE epitaph_evidence epitaph_fields epitaph_region epitaph_unwind epitaph_symbols epitaph_text)
