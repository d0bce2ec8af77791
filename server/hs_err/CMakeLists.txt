find_package(OpenSSL REQUIRED)
epitaph_layer(hs_err PUBLIC epitaph_base epitaph_report
                     PRIVATE epitaph_redact epitaph_render epitaph_text PkgConfig::re2 OpenSSL::Crypto)
