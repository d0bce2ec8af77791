epitaph_layer(target PUBLIC epitaph_base)
