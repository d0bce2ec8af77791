find_package(nlohmann_json REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)
epitaph_layer(alerts PUBLIC epitaph_store
                     PRIVATE epitaph_grouping epitaph_query epitaph_render epitaph_text
                             nlohmann_json::nlohmann_json PkgConfig::re2 PkgConfig::yaml)
