epitaph_layer(redact PUBLIC epitaph_report PRIVATE epitaph_fields epitaph_text fmt::fmt)
