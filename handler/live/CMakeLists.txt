epitaph_layer(live PUBLIC epitaph_target
              PRIVATE epitaph_arch epitaph_symbols epitaph_text Threads::Threads)
