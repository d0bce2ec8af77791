epitaph_layer(signature PUBLIC epitaph_base epitaph_report PRIVATE epitaph_fields epitaph_text PkgConfig::re2)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS built_in.rules)
file(READ built_in.rules rules)
file(CONFIGURE OUTPUT built_in_rules.inc CONTENT "R\"rules(@rules@)rules\"\n" @ONLY)
target_include_directories(epitaph_signature PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
