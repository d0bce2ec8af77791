find_library(EPITAPH_GRPC_REFLECTION grpc++_reflection REQUIRED)
epitaph_layer(rpc PUBLIC epitaph_api epitaph_channel epitaph_transport
                  PRIVATE PkgConfig::grpc ${EPITAPH_GRPC_REFLECTION})
