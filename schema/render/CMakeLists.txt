epitaph_layer(render PUBLIC epitaph_base epitaph_report PRIVATE epitaph_text)
