epitaph_unit_test(redact epitaph_redact epitaph_text)
target_include_directories(redact_test PRIVATE ${PROJECT_SOURCE_DIR})
