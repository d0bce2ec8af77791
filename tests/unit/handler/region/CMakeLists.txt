epitaph_unit_test(region epitaph_region epitaph_report epitaph::client)
target_include_directories(region_test PRIVATE ${PROJECT_SOURCE_DIR})
