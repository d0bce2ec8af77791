epitaph_unit_test(native_stacks epitaph_capture epitaph_core epitaph_live epitaph_spool
                  epitaph_render epitaph_symbols epitaph_unwind)
target_compile_definitions(native_stacks_test PRIVATE
                           FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures/cores")
