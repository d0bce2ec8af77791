epitaph_layer(alerts PUBLIC epitaph_store PRIVATE epitaph_render)
