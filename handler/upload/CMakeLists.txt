epitaph_layer(upload PUBLIC epitaph_spool epitaph_channel PRIVATE epitaph_ingest_stubs epitaph_report epitaph_text)

add_executable(epitaph-upload main.cc)
target_link_libraries(epitaph-upload PRIVATE epitaph_upload epitaph_process epitaph_report)
