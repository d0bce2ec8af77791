epitaph_layer(handoff)
