epitaph_layer(gdb PUBLIC epitaph_core PRIVATE epitaph_text)
configure_file(pns.py ${PROJECT_BINARY_DIR}/share/epitaph/pns.py COPYONLY)
