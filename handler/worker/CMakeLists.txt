epitaph_layer(worker
  PUBLIC epitaph_region epitaph_spool epitaph_target epitaph_watch
  PRIVATE epitaph_fields epitaph_arch epitaph_capture epitaph_live epitaph_process epitaph_redact
          epitaph_report epitaph_signature epitaph_text epitaph_symbols epitaph_unwind)

protobuf_generate(TARGET epitaph_worker PROTOS job.proto)
set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/job.pb.cc PROPERTY COMPILE_OPTIONS -w)
target_include_directories(epitaph_worker SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
