file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(step_check ${sources})
set_target_properties(step_check PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(step_check PRIVATE epitaph_unwind epitaph_symbols)
