find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(utf8cpp REQUIRED)
epitaph_layer(hs_err PUBLIC epitaph_base epitaph_report
                     PRIVATE epitaph_arch epitaph_evidence epitaph_fields epitaph_redact epitaph_render epitaph_text
                             OpenSSL::Crypto nlohmann_json::nlohmann_json PkgConfig::re2 utf8cpp)
