epitaph_layer(daemon PUBLIC epitaph_worker PRIVATE epitaph_live epitaph_process Boost::headers)
