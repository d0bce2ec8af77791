epitaph_layer(commands
              PUBLIC epitaph_channel epitaph_text
              PRIVATE epitaph_cause epitaph_grouping epitaph_hs_err epitaph_render epitaph_rpc
                      epitaph_service epitaph_spool absl::strings)

add_executable(crashctl main.cc)
target_link_libraries(crashctl PRIVATE CLI11::CLI11 epitaph_commands)
