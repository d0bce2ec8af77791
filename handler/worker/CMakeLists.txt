epitaph_layer(worker
  PUBLIC epitaph_region epitaph_spool epitaph_target
  PRIVATE epitaph_arch epitaph_capture epitaph_live epitaph_process epitaph_redact epitaph_report epitaph_text)
