epitaph_layer(cause PUBLIC epitaph_render PRIVATE epitaph_text)
