epitaph_layer(fields PUBLIC epitaph_report PRIVATE epitaph_text)
