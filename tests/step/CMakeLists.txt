add_library(step_recording STATIC recording.cc)
target_link_libraries(step_recording PUBLIC epitaph_unwind epitaph_symbols epitaph_arch)

add_executable(step_check emulated_thread.cc shadow_stack.cc step_main.cc stepped_thread.cc
                          traced_thread.cc)
add_executable(decode_check decode_main.cc)
add_executable(replay_check replay_main.cc)
foreach(program step_check decode_check replay_check)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${program} PRIVATE step_recording)
endforeach()
