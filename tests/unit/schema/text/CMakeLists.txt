epitaph_unit_test(text epitaph_text protobuf::libprotobuf)
