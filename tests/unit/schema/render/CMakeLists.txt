epitaph_unit_test(render epitaph_render epitaph_text)
target_include_directories(render_test PRIVATE ${PROJECT_SOURCE_DIR})
