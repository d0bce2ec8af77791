epitaph_unit_test(cause epitaph_cause)
target_include_directories(cause_test PRIVATE ${PROJECT_SOURCE_DIR})
