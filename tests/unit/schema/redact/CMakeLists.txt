epitaph_unit_test(redact epitaph_redact epitaph_text fmt::fmt)
target_include_directories(redact_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(redact_test PRIVATE LINES_FILE="${CMAKE_CURRENT_SOURCE_DIR}/lines.txt")
