epitaph_layer(arch PUBLIC epitaph_target)
