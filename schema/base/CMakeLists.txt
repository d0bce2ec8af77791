epitaph_layer(base PUBLIC fmt::fmt)
