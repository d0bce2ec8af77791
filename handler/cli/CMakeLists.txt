# `epitaph stack` uses whichever of these layers there are.
foreach(layer core gdb)
  if(EXISTS ${PROJECT_SOURCE_DIR}/handler/${layer}/CMakeLists.txt)
    list(APPEND sources_of_targets epitaph_${layer})
  endif()
endforeach()
epitaph_layer(cli
  PUBLIC epitaph_daemon epitaph_process
  PRIVATE epitaph_capture epitaph_live ${sources_of_targets} epitaph_redact epitaph_render epitaph_report epitaph_text)

add_executable(epitaph main.cc)
target_link_libraries(epitaph PRIVATE epitaph_cli CLI11::CLI11)
