epitaph_layer(channel PUBLIC epitaph_base PRIVATE epitaph_text PkgConfig::grpc protobuf::libprotobuf)
