epitaph_layer(watch PUBLIC epitaph_report PRIVATE epitaph_fields)
